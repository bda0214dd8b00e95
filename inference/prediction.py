"""The stages that use a trained classifier."""

import contextlib
import csv
import io
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from advtext.data.corpus import Documents
from advtext.data.delimited import as_text_cell
from advtext.data.headers import Wanted
from advtext.data.inputs import Input
from advtext.data.tfds_tables import is_tfds_name
from advtext.errors import UserError
from advtext.files import replacing
from advtext.inference.model import Model, load
from advtext.settings import ExportSettings, PredictionSettings
from advtext.training.run_folder import MODEL_FILES


def predict(given: Mapping[str, Any]) -> None:
    """Writes a label and its probability for each row of the input, in the same order."""
    settings = PredictionSettings(**given)
    if not settings.input and sys.stdin.isatty():
        raise UserError("Name a file with --input, or pipe text into this command.")
    source, target = settings.input or "-", Path(settings.output or "-")
    inputs = (
        Path(source),
        Path(settings.model_dir),
        *(Path(settings.model_dir, name) for name in MODEL_FILES),
    )
    if target.exists() and (
        not target.is_file() or any(it.exists() and target.samefile(it) for it in inputs)
    ):
        raise UserError(f"--output must name a file other than the input and the model, not {target}.")
    if target.suffix.lower() in (".xlsx", ".xls", ".parquet", ".json", ".jsonl"):
        raise UserError(f"--output: predictions are written as CSV, so {target.name} needs another name.")
    if settings.input not in ("", "-") and not is_tfds_name(source) and not Path(source).exists():
        raise UserError(f"--input: there is no file {source}.")
    model, count = load(settings.model_dir), 0
    rows = Input(source, settings, Wanted.given_or_recorded(settings.text_column, "", model.source))
    header = [["label", "probability", *(["words", "adversarial_words"] if settings.explain else [])]]
    with _output(target) as file:
        writer = csv.writer(file)
        for block in model.blocks(text for text, _ in rows):
            writer.writerows([*header, *(_explained if settings.explain else _labelled)(model, block)])
            file.flush()
            header, count = [], count + len(block)
            rows.notes["Rows with no known word"] += int((block.lengths == 1).sum())
        writer.writerows(header)
    print(rows.summary(f"{count:,} rows"), file=sys.stderr)
    if target != Path("-"):
        print(f"Wrote {count:,} predictions to {target}.")


@contextlib.contextmanager
def _output(target: Path) -> Iterator[TextIO]:
    target.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.nullcontext(sys.stdout.buffer) if target == Path("-") else replacing(target) as file:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        try:
            yield text
        finally:
            text.detach()


def _labelled(model: Model, block: Documents) -> Iterator[list[str]]:
    predicted, names = model.scorer.log_probabilities(block), list(map(as_text_cell, model.classes))
    for label, probability in zip(predicted.argmax(1), np.exp(predicted.max(1)), strict=True):
        yield [names[label], f"{probability:.6f}"]


def _explained(model: Model, block: Documents) -> Iterator[list[str]]:
    for label, probability, evidence in model.explainer.explain(block):
        words = " | ".join(f"{each.word} {each.weight:.2f}" for each in evidence)
        substitutes = " | ".join(f"{each.word} > {each.adversarial_word}" for each in evidence)
        yield [as_text_cell(label), f"{probability:.6f}", as_text_cell(words), as_text_cell(substitutes)]


def export(given: Mapping[str, Any]) -> None:
    """Writes a classifier as one .keras file, or as a SavedModel that takes raw strings."""
    settings = ExportSettings(**given)
    if Path(settings.output).exists():
        raise UserError(f"--output: {settings.output} would be overwritten. Choose another name.")
    model = load(settings.model_dir)
    (model.save if settings.output.endswith(".keras") else model.export)(settings.output)
    print(f"Wrote {settings.output}.")
