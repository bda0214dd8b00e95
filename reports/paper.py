"""`advtext report`: the paper's tables and figure, with our results beside the published ones."""

import collections
import statistics
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from advtext.errors import UserError
from advtext.files import write_text
from advtext.recipes import published
from advtext.recipes.paper import EPSILON, FIGURE_EPSILON, KEEP, ROWS, TABLES
from advtext.recipes.result import Result
from advtext.reports.markdown import escaped, table
from advtext.settings import ReportSettings

Rows = dict[str, list[Result]]  # Each row's results, by seed.

_TITLE = "# The paper's tables, reproduced"
_KEY = """`advtext report` writes this page. Errors are percentages of the test set. *Published* is from
Miyato, Dai & Goodfellow (ICLR 2017). Epsilon, *keep* (the share of embedding dimensions that dropout keeps)
and any early stop were chosen on validation data, and only the chosen model was tested. *Minutes* trained
that model, without pretraining or the search. With one seed, the 95% interval is Wilson's and *p* is
McNemar's exact test against the baseline; neither covers the spread between seeds. With several, both are
Student's t over the seeds."""
_SCALES = {
    "paper": "the paper's sizes",
    "cpu": "a **reduced model**",
    "smoke": "a **tiny model**, whose errors mean nothing",
}


def report(given: Mapping[str, Any]) -> None:
    """Writes the paper's tables and figure from the results of reproduce, beside the published numbers."""
    settings = ReportSettings(**given)
    output, parts = Path(settings.output), [_TITLE, _KEY]
    if output.exists() and not output.read_bytes().startswith(_TITLE.encode()):
        raise UserError(f"--output: {output} is not an earlier report, and would be overwritten.")
    groups = _read(Path(settings.results_dir))
    output.parent.mkdir(parents=True, exist_ok=True)
    for (dataset, scale), rows in groups.items():
        parts += _error_table(dataset, scale, rows)
        parts += _neighbours({name: runs[0] for name, runs in rows.items() if runs[0].neighbours})
        if curves := {ROWS[name].title: runs[0].curve for name, runs in rows.items() if _has_curves(runs[0])}:
            parts += _figure(curves, output.with_name(f"figure2-{scale}.png"))
    write_text(output, "\n\n".join(parts) + "\n")
    print(f"Wrote {output}.")


def _read(folder: Path) -> dict[tuple[str, str], Rows]:
    paths = (path for dataset in published.NAMES for path in sorted(folder.rglob(f"{dataset}-*-seed*.json")))
    groups: dict[tuple[str, str], Rows] = collections.defaultdict(lambda: collections.defaultdict(list))
    corpora: dict[tuple[str, str, int], str] = {}
    for path in paths:
        result = Result.load(path)
        runs = groups[result.dataset, result.scale][result.row]
        corpus = corpora.setdefault((result.dataset, result.scale, result.seed), result.corpus)
        if corpus != result.corpus or result.seed in (run.seed for run in runs):
            raise UserError(f"{path} repeats another result in {folder}, or comes from other data.")
        runs.append(result)
    if not groups:
        raise UserError(f"--results_dir: {folder} holds no results of reproduce.")
    return {key: {name: rows[name] for name in ROWS if name in rows} for key, rows in groups.items()}


def _error_table(dataset: str, scale: str, rows: Rows) -> Iterator[str]:
    first = next(iter(rows.values()))[0]
    is_whole, data = _describe_data(first)
    name = published.NAMES[dataset] if is_whole else f"a subset of or stand-in for {published.NAMES[dataset]}"
    yield f"## Table {published.TABLE_NUMBERS[dataset]}: {name}, at `{scale}` scale"
    yield data
    machines = sorted({_describe_machine(run.machine) for runs in rows.values() for run in runs})
    yield (
        f"`scripts/reproduce.sh {dataset} --scale={scale}` trains {_SCALES[scale]}: "
        f"{first.settings['vocab_size']:,} words, an embedding of {first.settings['embedding_dims']} "
        f"and an LSTM of {first.settings['rnn_cell_size']:,}. It ran on {' and '.join(machines)}. "
        f"Pretraining took {first.pretraining_seconds / 60:.1f} minutes."
    )
    header = [
        "method",
        "published",
        "ours",
        "difference",
        "95% interval",
        "p",
        "epsilon",
        "keep",
        "seeds",
        "minutes",
    ]
    errors = published.ERRORS[dataset]
    lines = [_line(name, rows, errors[name], is_whole, "baseline") for name in errors]
    yield table(
        header, lines + [[title, f"{error:.2f}"] for title, error in published.OTHER_WORK[dataset].items()]
    )
    if (ablation := [name for name in TABLES[dataset] if name not in errors]) and set(ablation) & set(rows):
        yield "### Attention pooling"
        yield (
            "A bidirectional LSTM with attention, which is not in the paper. Each row adds one thing to "
            "the row above it, and *p* compares it with that row."
        )
        lines = [
            _line(name, rows, None, False, above)
            for above, name in zip(["", *ablation], ablation, strict=False)
        ]
        yield table([header[0], header[2], *header[4:]], ([line[0], *line[2:3], *line[4:]] for line in lines))


def _describe_data(result: Result) -> tuple[bool, str]:
    counts = result.documents
    ours, theirs = (counts["train"] + counts["valid"], counts["test"]), published.DOCUMENTS[result.dataset]
    # Elec's files hold 25,000 a side. The paper counts them without repeats.
    is_whole = all(abs(count / paper - 1) < 0.01 for count, paper in zip(ours, theirs, strict=False))
    text = (
        "The data has {train:,} training, {valid:,} validation, {test:,} test and {unlabeled:,} unlabelled "
        "documents. ".format(**counts)
    )
    text += "The paper has {:,} labelled, {:,} test and {:,} unlabelled ones.".format(*theirs)
    if result.examples < counts["test"]:
        text += f" A sample of {result.examples:,} was tested."
    return is_whole, text + ("" if is_whole else " **So ours cannot be compared with the published errors.**")


def _describe_machine(machine: Mapping[str, Any]) -> str:
    return escaped(", ".join([f"{machine['cores']} cores of {machine['processor']}", *machine["gpus"]]))


def _line(name: str, rows: Rows, error: float | None, comparable: bool, against: str) -> list[object]:
    from advtext.reports.significance import interval, paired_p  # SciPy's statistics are slow to import.

    start: list[object] = [ROWS[name].title, f"{error:.2f}" if error else ""]
    if not (runs := rows.get(name)):
        return [*start, "not run"]
    ours, others = statistics.fmean(run.error_percent for run in runs), rows.get(against, [])
    pairs = [(run.mistakes(), other.mistakes()) for run in runs for other in others if run.seed == other.seed]
    method = runs[0].settings["adv_training_method"]

    def chosen(flag: str) -> str:
        return ", ".join(f"{value:g}" for value in sorted({run.settings[flag] for run in runs}))

    return [
        *start,
        f"**{ours:.2f}**",
        f"{ours - error:+.2f}" if error and comparable else "",
        "{:.2f} to {:.2f}".format(*interval([run.mistakes() for run in runs])),
        f"{paired_p(*zip(*pairs, strict=True)):.2g}" if pairs and name != against else "",
        "" if method == "none" else chosen(EPSILON),
        chosen(KEEP),
        ", ".join(str(run.seed) for run in runs),
        f"{statistics.fmean(run.seconds for run in runs) / 60:.1f}",
    ]


def _neighbours(results: Mapping[str, Result]) -> Iterator[str]:
    if not results:
        return
    yield "### Table 3: the neighbours of *good* and *bad*"
    yield "The ten nearest words by cosine distance, in the first seed's models."
    lines = []
    for word, theirs in published.NEIGHBOURS.items():
        for name, result in results.items():
            nearest = result.neighbours[word]["nearest"].items()
            ours = ", ".join(f"{escaped(each)} {distance:.2f}" for each, distance in nearest)
            lines.append([word, ROWS[name].title, ours, theirs[name].replace(" ", ", ")])
    yield table(["word", "method", "ours", "published"], lines, text_columns=4)
    lines = []
    for name, result in results.items():
        good, bad = result.neighbours["good"], result.neighbours["bad"]
        cells = (f"{good['other_distance']:.3f}", good["other_rank"], bad["other_rank"])
        pairs = zip(cells, published.GOOD_AND_BAD[name], strict=True)
        lines.append([ROWS[name].title, *(f"{cell} ({paper})" for cell, paper in pairs)])
    yield table(["ours (published)", "distance", "rank of bad around good", "rank of good around bad"], lines)


def _has_curves(result: Result) -> bool:
    return "adversarial_loss" in result.curve[0]


def _figure(curves: Mapping[str, list[dict[str, float]]], path: Path) -> Iterator[str]:
    from advtext.reports.figures import learning_curves

    learning_curves(curves, path)
    yield "### Figure 2: learning curves"
    yield (
        f"On validation documents, where the paper uses the test set. The perturbed losses are at epsilon "
        f"{FIGURE_EPSILON:g}, as in the paper, whatever epsilon a model was trained with. In the paper, the "
        "baseline's losses climb as it overfits, AT's climb later and less, and VAT's stay low."
    )
    yield f"![Three losses against training steps]({path.name})"
