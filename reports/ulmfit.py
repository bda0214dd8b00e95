"""Howard & Ruder's tables and figure, and ULMFiT beside the other ways to use unlabelled text."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from advtext.recipes import published
from advtext.recipes.general import NOT_FILES
from advtext.recipes.result import Result
from advtext.recipes.ulmfit import ABLATIONS, COMPARISON, CURVES, LABELS
from advtext.reports.markdown import escaped, table
from advtext.reports.result_rows import (
    HEADER,
    SCALES,
    Rows,
    data_name,
    describe_data,
    describe_machines,
    line,
)


def sections(dataset: str, scale: str, rows: Rows, output: Path) -> Iterator[str]:
    is_whole, data = describe_data(next(iter(rows.values()))[0])
    yield f"## ULMFiT and ELMo: {data_name(dataset, is_whole)}, at `{scale}` scale"
    yield data
    sources = {run.general["source"] for runs in rows.values() for run in runs if run.general}
    files = " or ".join(map(escaped, sorted(sources.difference(NOT_FILES))))
    given = f", with {files} as `--general_input_file`," if files else ""
    yield (
        f"`scripts/reproduce.sh {dataset} --table=ulmfit --scale={scale}`{given} trains {SCALES[scale]}. "
        f"It ran on {describe_machines(rows)}. *Published* is from Howard & Ruder (ACL 2018), and *p* is "
        "against ULMFiT, forward."
        + (
            ""
            if scale == "paper"
            else " Each row gets the same arithmetic on the task's text, and the ensemble twice that."
        )
    )
    yield from _comparison(dataset, rows, is_whole)
    if set(ABLATIONS) & set(rows):
        yield from _ablations(rows)
    if set(rows) - set(COMPARISON) - set(ABLATIONS):
        yield from _few_labels(rows, output.with_name(f"figure3-{scale}.png"))


def _comparison(dataset: str, rows: Rows, is_whole: bool) -> Iterator[str]:
    lines = []
    for name in COMPARISON:
        error = published.ULMFIT[dataset] if name == "ulmfit_ensemble" else None
        lines.append(line(name, rows, error, is_whole, "ulmfit"))
        if runs := rows.get(name):
            lines[-1] += [
                f"{statistics.fmean(run.pretraining_seconds for run in runs) / 60:.1f}",
                _general(runs[0]),
            ]
    others = {
        title: errors[dataset] for title, errors in published.BESIDE_ULMFIT.items() if dataset in errors
    }
    if dataset in published.ERRORS:
        others["VAT (Miyato, Dai & Goodfellow 2017)"] = published.ERRORS[dataset]["vat"]
    lines += [[title, f"{error:.2f}"] for title, error in others.items()]
    yield table([*HEADER, "language model's minutes", "general pretraining"], lines)


def _general(result: Result) -> str:
    if not result.general.get("tokens"):
        return str(result.general.get("source", "none"))
    source, tokens, seconds = (result.general[name] for name in ("source", "tokens", "seconds"))
    return f"{seconds / 60:.0f} min on {escaped(source)}, {tokens:,} tokens"


def _ablations(rows: Rows) -> Iterator[str]:
    yield "### Tables 4, 6 and 7: ablations"
    yield (
        "*discr* is discriminative learning rates, and *stlr* the slanted triangular schedule. The published "
        "errors are on a validation set. Ours on that set are of the checkpoint that it chose, and so are "
        "optimistic."
    )
    lines = []
    for name, error in published.TREC_ABLATIONS.items():
        title, paper, *ours = line(name, rows, error, False, "ulmfit")
        if runs := rows.get(name):
            validation = statistics.fmean(min(trial["error_percent"] for trial in run.trials) for run in runs)
            ours = [f"{validation:.2f}", ours[0], *ours[2:4], ours[-2]]
        lines.append([title, paper, *ours])
    yield table(["method", "published", "our validation", "our test", "95% interval", "p", "seeds"], lines)


def _few_labels(rows: Rows, path: Path) -> Iterator[str]:
    from advtext.reports.figures import error_against_labels

    everything = next(iter(rows.values()))[0].documents["train"]
    suffixes = {labels: f"_{labels}" for labels in LABELS if labels < everything} | {everything: ""}
    curves = {
        title: {
            labels: statistics.fmean(run.error_percent for run in rows[name + suffix])
            for labels, suffix in suffixes.items()
            if name + suffix in rows
        }
        for name, title in CURVES.items()
    }
    error_against_labels(curves, path)
    yield "### Figure 3: error against the number of labels"
    yield (
        "All methods get the same labelled documents, and the whole validation set and vocabulary. The "
        "supervised language model is tuned on those documents alone. In the paper, 100 labels match "
        "training from scratch on 10 times as many, and with unlabelled text on 100 times as many."
    )
    lines = [
        [title, *(f"{curve[labels]:.2f}" if labels in curve else "not run" for labels in suffixes)]
        for title, curve in curves.items()
    ]
    yield table(["labels", *(f"{labels:,}" for labels in suffixes)], lines)
    yield f"![Test error against the number of labels]({path.name})"
