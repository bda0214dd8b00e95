"""Prints the table of accuracy.py's results, and plots IMDB's error against time beside them."""

import argparse
import collections
import json
import statistics
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

_NAMES = {
    "fit": "advtext fit",
    "naive_bayes": "bigram NB + LR",
    "fasttext": "fastText",
    "tf_idf": "TF-IDF + LR",
}
_SUBSETS = ("dbpedia", "ag_news")  # Whole, each has over 100,000 labels.
# Miyato, Dai & Goodfellow (2017), Table 2.
_PAPER = {"baseline": 7.39, "AT": 6.21, "VAT": 5.91}

Groups = dict[tuple[str, int, str, float], list[dict[str, Any]]]  # By data set, labels, method and budget.


def read_groups(folder: Path) -> Groups:
    groups: Groups = collections.defaultdict(list)
    for path in sorted(folder.glob("*-seed*.json")):
        run = json.loads(path.read_text())
        groups[run["dataset"], run["labels"], run["method"], run.get("budget", 0)].append(run)
    return dict(sorted(groups.items()))


def mean(runs: list[dict[str, Any]], name: str) -> float:
    return statistics.fmean(run[name] for run in runs)


def table(groups: Groups) -> str:
    lines = [
        "| data | labels | method | budget | minutes | test error % | by seed |",
        "|---|--:|---|--:|--:|--:|---|",
    ]
    for (dataset, labels, method, budget), runs in groups.items():
        name = f"{dataset}, subset" if dataset in _SUBSETS and labels < 100_000 else dataset
        cells = [name, f"{labels:,}", _NAMES[method], f"{budget:g}" if budget else ""]
        cells += [f"{mean(runs, 'seconds') / 60:.1f}", f"{mean(runs, 'error_percent'):.2f}"]
        cells.append(", ".join(f"{run['error_percent']:.2f}" for run in runs))
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def plot(groups: Groups, path: Path) -> None:
    sizes = sorted({labels for dataset, labels, *_ in groups if dataset == "imdb"}, reverse=True)
    figure = Figure((4.8 * len(sizes), 3.8), layout="constrained")
    for labels, axes in zip(sizes, figure.subplots(1, len(sizes), squeeze=False)[0], strict=True):
        for (method, name), marker in zip(_NAMES.items(), "os^", strict=False):
            points = [runs for key, runs in groups.items() if key[:3] == ("imdb", labels, method)]
            minutes = [mean(runs, "seconds") / 60 for runs in points]
            axes.plot(minutes, [mean(runs, "error_percent") for runs in points], marker=marker, label=name)
        for name, error in _PAPER.items() if labels == 25_000 else ():
            axes.axhline(error, color="grey", linestyle=":", linewidth=1)
            place = axes.get_yaxis_transform()
            axes.text(0.02, error, f"the paper's {name}", transform=place, va="bottom", color="dimgrey")
        axes.set(xscale="log", xlim=(0.05, 200), xlabel="minutes on two cores", ylabel="test error, %")
        axes.set_title(f"IMDB, {labels:,} labels")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.legend()
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("results/fit"))
    folder = parser.parse_args().folder
    groups = read_groups(folder)
    print(table(groups))
    plot(groups, folder / "error_against_time.png")


if __name__ == "__main__":
    main()
