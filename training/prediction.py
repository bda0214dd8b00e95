"""Labels new text with a trained classifier."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from advtext.data.corpus import Documents
from advtext.data.tables import as_text_cell, read_columns
from advtext.data.tokenizer import tokenize
from advtext.errors import UserError
from advtext.files import replacing
from advtext.settings import PredictionSettings
from advtext.training.run_folder import RunFolder
from advtext.training.runtime import start_tensorflow

# Documents in memory at a time. They are sorted by length within a block, so more means less padding.
_BLOCK_ROWS = 16_384
_BLOCK_TOKENS = 4_000_000


def predict(given: Mapping[str, Any]) -> None:
    """Writes a label and its probability for each row of a CSV file, in the same order."""
    settings = PredictionSettings(**given)
    run, source, target = (
        RunFolder.classifier(settings.model_dir, "model_dir"),
        Path(settings.input),
        Path(settings.output),
    )
    if target.exists() and (not target.is_file() or target.samefile(source)):
        raise UserError(f"--output must name a file other than the input, not {target}.")
    vocabulary, tokenization = run.vocabulary(), run.tokenization()
    classes = [as_text_cell(name) for name in run.description().classes]
    rows = read_columns(source, {"text_column": settings.text_column})
    blocks = _blocks(vocabulary.encode(tokenize(text, **tokenization)) for (text,) in rows)
    first = list(itertools.islice(blocks, 1))  # Most mistakes show here, before the wait for TensorFlow.

    start_tensorflow()
    from advtext.training.scoring import Scorer

    scorer, count = Scorer.of_run(run), 0
    target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as file:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        writer = csv.writer(text)
        writer.writerow(["label", "probability"])
        for block in itertools.chain(first, blocks):
            predicted = scorer.log_probabilities(Documents.unlabelled(block, len(vocabulary) - 1))
            best = zip(predicted.argmax(1), np.exp(predicted.max(1)), strict=True)
            writer.writerows((classes[label], f"{probability:.6f}") for label, probability in best)
            count += len(block)
        text.detach()
    print(f"Wrote {count:,} predictions to {target}.")


def _blocks(encoded: Iterable[list[int]]) -> Iterator[list[list[int]]]:
    block, tokens = [], 0
    for ids in encoded:
        block.append(ids)
        tokens += len(ids)
        if len(block) == _BLOCK_ROWS or tokens >= _BLOCK_TOKENS:
            yield block
            block, tokens = [], 0
    if block:
        yield block
