"""What a classifier's predictions amount to: by class, by confidence, and as a page to read."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from advtext.data.corpus import NO_CLASS, Integers
from advtext.files import write_text
from advtext.models.blend import Logits
from advtext.reports.markdown import escaped, table
from advtext.reports.significance import interval

_BINS = 10
_MAX_CLASSES_IN_MATRIX = 20


def details(log_probabilities: Logits, labels: Integers, classes: list[str]) -> dict[str, Any]:
    """A label of NO_CLASS is always an error, and lowers the precision of the class that it was taken for."""
    predicted, confidence = log_probabilities.argmax(1), np.exp(log_probabilities.max(1))
    right, known, count = predicted == labels, labels != NO_CLASS, len(classes)
    confusion = np.bincount(labels[known] * count + predicted[known], minlength=count**2).reshape(
        count, count
    )
    hits, actual, claimed = confusion.diagonal(), confusion.sum(1), np.bincount(predicted, minlength=count)
    columns = {
        "examples": actual,
        "precision": hits / np.maximum(claimed, 1),
        "recall": hits / np.maximum(actual, 1),
        "f1": 2 * hits / np.maximum(actual + claimed, 1),
    }
    bin_of = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
    calibration = [
        {
            "examples": int(rows.sum()),
            "confidence": float(confidence[rows].mean()),
            "accuracy": float(right[rows].mean()),
        }
        for rows in (bin_of == number for number in np.unique(bin_of))
    ]
    gaps = (each["examples"] * abs(each["confidence"] - each["accuracy"]) for each in calibration)
    return {
        "error_interval": interval([~right]),
        "macro_f1": float(columns["f1"][actual + claimed > 0].mean()),
        "calibration_error": sum(gaps) / len(labels),
        "unseen_class_examples": int((~known).sum()),
        "classes": {
            name: {key: each[at].item() for key, each in columns.items()} for at, name in enumerate(classes)
        },
        "confusion": confusion.tolist(),
        "calibration": calibration,
    }


def write_page(metrics: Mapping[str, Any], page: Path, figure: Path) -> None:
    from advtext.reports.figures import evaluation

    evaluation(metrics, figure)
    write_text(page, "\n\n".join(_paragraphs(metrics, figure.name)) + "\n")


def _paragraphs(metrics: Mapping[str, Any], figure: str) -> Iterator[str]:
    yield "# Evaluation"
    yield (
        "The error on {examples:,} {kind} documents is **{error_percent:.2f}%**, with a 95% interval of "
        "{error_interval[0]:.2f} to {error_interval[1]:.2f}. Macro-F1 is {macro_f1:.3f}. "
        "The predicted probability differs from the share correct by {calibration_error:.3f} on average."
    ).format(**metrics, kind={"valid": "validation", "train": "training"}.get(metrics["split"], "test"))
    if unseen := metrics["unseen_class_examples"]:
        yield f"{unseen:,} documents have a class that was not in the training data. They count as errors."
    yield f"![Confusion, calibration and robustness]({figure})"
    rows = [
        [
            number,
            escaped(name),
            f"{each['examples']:,}",
            *(f"{each[key]:.3f}" for key in ("precision", "recall", "f1")),
        ]
        for number, (name, each) in enumerate(metrics["classes"].items(), 1)
    ]
    yield table(["number", "class", "documents", "precision", "recall", "F1"], rows, text_columns=2)
    if len(rows) <= _MAX_CLASSES_IN_MATRIX:
        yield "Each row below is a true class, and each column a predicted one."
        lines = (
            [f"{row[0]}. {row[1]}", *counts] for row, counts in zip(rows, metrics["confusion"], strict=True)
        )
        yield table(["", *(str(row[0]) for row in rows)], lines)
    if curves := metrics.get("robustness"):
        yield f"The LSTM's error in percent on {curves['examples']:,} of the documents, under perturbation:"
        lines = ([kind, *(f"{error:.1f}" for error in curves[kind])] for kind in ("adversarial", "random"))
        yield table(["epsilon", *(f"{epsilon:g}" for epsilon in curves["epsilons"])], lines)
