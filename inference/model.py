"""A trained classifier, from text to probabilities. Importing this does not load TensorFlow."""

import dataclasses
import functools
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from advtext.data.corpus import Documents
from advtext.data.text_files import within_limit
from advtext.data.tokenizer import tokens_of
from advtext.data.vocabulary import Vocabulary
from advtext.inference.explanation import Explainer, Explanation
from advtext.settings import Tokenization
from advtext.training.run_folder import RunFolder
from advtext.training.runtime import start_tensorflow

if TYPE_CHECKING:
    from advtext.training.scoring import Scorer

AnyPath = str | os.PathLike[str]

# Documents in memory at a time. They are sorted by length within a block, so more means less padding.
_BLOCK_ROWS = 16_384
_BLOCK_TOKENS = 4_000_000


@dataclasses.dataclass(repr=False)
class Model:
    classes: list[str]
    vocabulary: Vocabulary
    source: Mapping[str, Any]  # How its training text was read.
    scorer: "Scorer"

    def __post_init__(self) -> None:
        self.tokenization = Tokenization(**Tokenization.recorded(self.source))

    def predict_proba(self, texts: Iterable[str]) -> NDArray[np.float64]:
        """[texts, classes], in the order of `classes`."""
        blocks = map(self.scorer.log_probabilities, self.blocks(texts))
        return np.concatenate([np.zeros((0, len(self.classes))), *map(np.exp, blocks)])

    def predict(self, texts: Iterable[str]) -> list[str]:
        return [self.classes[label] for label in self.predict_proba(texts).argmax(1)]

    def explain(self, texts: Iterable[str]) -> list[Explanation]:
        return [each for block in self.blocks(texts) for each in self.explainer.explain(block)]

    def save(self, path: AnyPath) -> None:
        """Writes one .keras file."""
        from advtext.inference.keras_file import save

        save(self, Path(path))

    def export(self, folder: AnyPath) -> None:
        """Writes a SavedModel that takes raw strings and needs only TensorFlow."""
        from advtext.inference.saved_model import export

        export(self, Path(folder))

    @functools.cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.scorer, self.vocabulary, self.classes)

    def blocks(self, texts: Iterable[str]) -> Iterator[Documents]:
        if isinstance(texts, str):
            raise TypeError("Give a list of texts, not one string.")
        block, tokens, eos = [], 0, len(self.vocabulary) - 1
        for number, text in enumerate(texts):
            if not isinstance(text, str):
                raise TypeError(f"Text {number} is {text!r}, not a string.")
            block.append(self.vocabulary.encode(tokens_of(within_limit(text, number), self.tokenization)))
            tokens += len(block[-1])
            if len(block) == _BLOCK_ROWS or tokens >= _BLOCK_TOKENS:
                yield Documents.unlabelled(block, eos)
                block, tokens = [], 0
        if block:
            yield Documents.unlabelled(block, eos)


def load(path: AnyPath) -> Model:
    """From the folder of fit, train_classifier or convert, or from a .keras file."""
    if Path(path).suffix == ".keras" and not Path(path).is_dir():
        start_tensorflow()
        from advtext.inference.keras_file import load as load_file

        return load_file(Path(path))
    run = RunFolder.classifier(os.fspath(path), "model_dir")
    vocabulary = run.vocabulary()
    start_tensorflow()
    from advtext.training.scoring import Scorer

    return Model(run.description().classes, vocabulary, run.source(), Scorer.of_run(run))
