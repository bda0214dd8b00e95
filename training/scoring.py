"""Scores documents: each exactly once, whole, and without dropout."""

import collections
import concurrent.futures
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advtext.data.batching import whole_documents
from advtext.data.corpus import NO_CLASS, Documents, Integers
from advtext.data.packing import Lanes
from advtext.errors import UserError
from advtext.layers.perturbations import log_probabilities
from advtext.models.blend import DEFAULT_WEIGHTS, Logits, blend, fit_weights
from advtext.models.classifier import Classifier
from advtext.models.language_model import LanguageModel
from advtext.models.ngrams import NgramModel
from advtext.settings import ModelSettings, Sizes
from advtext.training.run_folder import CLASSIFY, RunFolder
from advtext.training.runtime import cores
from advtext.training.step import compiled
from advtext.training.tasks import Model

# Each document of a language model's batch costs a row of logits for the whole vocabulary.
_MAX_LANGUAGE_MODEL_BATCH = 32
_WIDE = 512


class Scorer:
    def __init__(self, model: Model, batch_size: int = 256, ngrams: NgramModel | None = None) -> None:
        self._model, self._batch_size, self._ngrams = model, batch_size, ngrams
        self.blend: list[float] | None = None
        self.moments = compiled(model.encoder.embedding.moments)
        if isinstance(model, Classifier):
            self.forward = compiled(lambda *inputs: log_probabilities(model.predict(*inputs)))
        else:
            self.forward = compiled(model.negative_log_likelihood)
            self._batch_size = min(batch_size, _MAX_LANGUAGE_MODEL_BATCH)

    @classmethod
    def of_run(cls, run: RunFolder, batch_size: int = 256) -> "Scorer":
        """With the run's averaged weights."""
        description, ngrams = run.description(), run.ngrams()
        settings = ModelSettings(data_dir=str(run.path), **Sizes.recorded(description.settings))
        model = (Classifier if description.stage == CLASSIFY else LanguageModel)(
            settings, run.vocabulary().counts
        )
        scorer = cls(model, batch_size, NgramModel(**ngrams) if ngrams else None)
        scorer.blend = run.restore(model.named_weights(), "averages/").blend
        return scorer

    def log_probabilities(self, documents: Documents) -> Logits:
        """A classifier's [documents, classes], in the documents' order."""
        return self._blended(self._parts(documents))

    def _parts(self, documents: Documents) -> list[Logits]:
        """The LSTM's log probabilities, then any n-gram model's logits."""
        result = np.zeros((len(documents), self._model.settings.num_classes))
        for indices, rows in self._results(documents):
            result[indices] = rows[: len(indices)]
        return [result, self._ngrams.logits(documents)] if self._ngrams else [result]

    def _blended(self, parts: list[Logits]) -> Logits:
        return blend(parts, self.blend or DEFAULT_WEIGHTS) if self._ngrams else parts[0]

    def metrics(self, documents: Documents, fit_blend: bool = False) -> dict[str, float]:
        if not isinstance(self._model, Classifier):
            words = int(documents.lengths.sum()) - len(documents)
            if not words:
                raise UserError("The documents to score hold no word of the vocabulary.")
            total = sum(float(part) for _, part in self._results(documents))
            loss = total / (words * len(self._model.encoder.directions))
            perplexity = math.exp(min(loss, 700))  # Beyond that, exp overflows.
            return {"perplexity": perplexity, "loss": loss, "examples": len(documents), "words": words}
        parts = self._parts(documents)
        if fit_blend and self._ngrams:
            self.blend = fit_weights(parts, documents.labels)
        predictions = self._blended(parts)
        errors, *alone = (int((each.argmax(1) != documents.labels).sum()) for each in (predictions, *parts))
        names = ("lstm_error_percent", "ngram_error_percent") if self._ngrams else ()
        known = np.flatnonzero(documents.labels != NO_CLASS)
        return {
            "error_percent": 100 * errors / len(documents),
            "loss": float(-predictions[known, documents.labels[known]].sum() / max(len(known), 1)),
            "examples": len(documents),
            "errors": errors,
            **{name: 100 * count / len(documents) for name, count in zip(names, alone, strict=False)},
        }

    def batches(self, documents: Documents) -> Iterator[tuple[Integers, Lanes]]:
        model, classifies = self._model, isinstance(self._model, Classifier)
        wide = classifies and model.settings.rnn_cell_size >= _WIDE
        return whole_documents(
            documents, self._batch_size, len(model.encoder.directions), not classifies, wide
        )

    def _results(self, documents: Documents) -> Iterator[tuple[Integers, NDArray[Any]]]:
        """Runs a batch on each core, and keeps only a few more in waiting."""
        moments = self.moments()
        waiting: collections.deque[tuple[Integers, concurrent.futures.Future[Any]]] = collections.deque()
        with concurrent.futures.ThreadPoolExecutor(cores()) as pool:
            for indices, lanes in self.batches(documents):
                waiting.append((indices, pool.submit(self.forward, lanes, moments)))
                if len(waiting) > 2 * cores():
                    indices, result = waiting.popleft()
                    yield indices, result.result().numpy()
            yield from ((indices, result.result().numpy()) for indices, result in waiting)


def describe(metrics: dict[str, float]) -> str:
    headline = "perplexity {perplexity:.1f}" if "perplexity" in metrics else "error {error_percent:.2f}%"
    if "ngram_error_percent" in metrics:
        headline += " (LSTM {lstm_error_percent:.2f}%, n-grams {ngram_error_percent:.2f}%)"
    return (headline + ", loss {loss:.4f} on {examples:,} documents").format(**metrics)
