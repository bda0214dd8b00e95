"""Miyato, Dai & Goodfellow's tables and figure, with our results beside theirs."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from advtext.recipes import published
from advtext.recipes.paper import FIGURE_EPSILON, ROWS, TABLES
from advtext.recipes.result import Result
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
    yield from _error_table(dataset, scale, rows)
    yield from _neighbours({name: runs[0] for name, runs in rows.items() if runs[0].neighbours})
    if curves := {ROWS[name].title: runs[0].curve for name, runs in rows.items() if _has_curves(runs[0])}:
        yield from _figure(curves, output.with_name(f"figure2-{scale}.png"))


def _error_table(dataset: str, scale: str, rows: Rows) -> Iterator[str]:
    first = next(iter(rows.values()))[0]
    is_whole, data = describe_data(first)
    yield f"## Table {published.TABLE_NUMBERS[dataset]}: {data_name(dataset, is_whole)}, at `{scale}` scale"
    yield data
    yield (
        f"`scripts/reproduce.sh {dataset} --scale={scale}` trains {SCALES[scale]}: "
        f"{first.settings['vocab_size']:,} words, an embedding of {first.settings['embedding_dims']} "
        f"and an LSTM of {first.settings['rnn_cell_size']:,}. It ran on {describe_machines(rows)}. "
        f"Pretraining took {first.pretraining_seconds / 60:.1f} minutes."
    )
    errors = published.ERRORS[dataset]
    lines = [line(name, rows, errors[name], is_whole, "baseline") for name in errors]
    others = published.OTHER_WORK[dataset]
    others = others | (
        {"ULMFiT (Howard & Ruder 2018)": published.ULMFIT[dataset]} if dataset in published.ULMFIT else {}
    )
    yield table(HEADER, lines + [[title, f"{error:.2f}"] for title, error in others.items()])
    if (ablation := [name for name in TABLES[dataset] if name not in errors]) and set(ablation) & set(rows):
        yield "### Attention pooling"
        yield (
            "A bidirectional LSTM with attention, which is not in the paper. Each row adds one thing to "
            "the row above it, and *p* compares it with that row."
        )
        lines = [
            line(name, rows, None, False, above)
            for above, name in zip(["", *ablation], ablation, strict=False)
        ]
        yield table([HEADER[0], HEADER[2], *HEADER[4:]], ([each[0], *each[2:3], *each[4:]] for each in lines))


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
