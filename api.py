"""advtext from Python: `fit`, `load`, and the `Model` that they return. Mistakes raise `UserError`."""

import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from advtext.data.tables import cell
from advtext.errors import UserError
from advtext.inference.explanation import Evidence, Explanation
from advtext.inference.model import AnyPath, Model, load
from advtext.recipes import fit as recipe

__all__ = ["Evidence", "Explanation", "Model", "UserError", "fit", "load"]


def fit(
    train: AnyPath | Iterable[str],
    labels: Iterable[object] | None = None,
    *,
    unlabeled: AnyPath | Iterable[str] = "",
    test: AnyPath = "",
    output_dir: AnyPath = "",
    minutes: float = 0,
    seed: int = 0,
    class_weights: str | Mapping[str, float] = "",
    text_column: str = "",
    label_column: str = "",
) -> Model:
    """Trains as `advtext fit` does, on a file or on texts and their `labels`.

    Classes are named by their labels as strings. A label of None or NaN marks an unlabelled text.
    Without `output_dir`, nothing is kept on disk.
    """
    if isinstance(train, str | os.PathLike) == (labels is not None):
        raise UserError("Give either the path of a file, or texts and their labels.")
    if not isinstance(class_weights, str):
        class_weights = ",".join(f"{name}:{weight:f}" for name, weight in class_weights.items())
    with tempfile.TemporaryDirectory() as scratch:
        folder = os.fspath(output_dir) or str(Path(scratch, "model"))
        recipe.fit(
            {
                "train": _as_file(train, labels, Path(scratch, "train.jsonl")),
                "unlabeled": _as_file(unlabeled, None, Path(scratch, "unlabeled.jsonl")),
                "test": os.fspath(test),
                "output_dir": folder,
                "minutes": float(minutes),
                "seed": seed,
                "class_weights": class_weights,
                "text_column": text_column,
                "label_column": label_column,
            }
        )
        return load(folder)


def _as_file(texts: AnyPath | Iterable[str], labels: Iterable[object] | None, path: Path) -> str:
    if isinstance(texts, str | os.PathLike):
        return os.fspath(texts)
    rows = list(texts)
    names = [None] * len(rows) if labels is None else list(labels)
    if len(names) != len(rows):
        raise UserError(f"There are {len(rows):,} texts and {len(names):,} labels.")
    with path.open("w") as file:
        for text, label in zip(rows, names, strict=True):
            print(json.dumps({"text": cell(text), "label": cell(label)}), file=file)
    return str(path)
