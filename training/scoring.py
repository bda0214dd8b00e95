"""Scores documents: each exactly once, whole, and without dropout."""

import collections
import concurrent.futures
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advtext.data.batching import differentiable_batches, whole_documents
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
        self.model, self._batch_size, self.ngrams = model, batch_size, ngrams
        self.blend: list[float] | None = None
        self.class_weights: list[float] | None = None
        self.step = 0
        self.partner: Scorer | None = None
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
        vocabulary, kind = run.vocabulary(), Classifier if description.stage == CLASSIFY else LanguageModel
        model = kind(settings, vocabulary.counts, vocabulary.words)
        scorer = cls(model, batch_size, NgramModel(**ngrams) if ngrams else None)
        progress = run.restore(model.named_weights(), "averages/")
        scorer.blend, scorer.class_weights, scorer.step = (
            progress.blend,
            progress.class_weights,
            progress.step,
        )
        if run.partner().has_checkpoint():
            scorer.partner = cls.of_run(run.partner(), batch_size)
            scorer.partner.class_weights = None  # This one's hold for both.
        return scorer

    def log_probabilities(self, documents: Documents) -> Logits:
        """A classifier's [documents, classes], in the documents' order."""
        return self.combined(self.parts(documents))

    def parts(self, documents: Documents) -> list[Logits]:
        """The LSTM's log probabilities, then any n-gram model's logits."""
        result = np.zeros((len(documents), self.model.settings.num_classes))
        for indices, rows in self._results(documents):
            result[indices] = rows[: len(indices)]
        if self.partner:  # The mean of the members' probabilities.
            others = self.partner.members()
            result = np.logaddexp(result, self.partner.log_probabilities(documents) + np.log(others))
            result -= np.log(1 + others)
        return [result, self.ngrams.logits(documents)] if self.ngrams else [result]

    def members(self) -> int:
        return 1 + self.partner.members() if self.partner else 1

    def part_weights(self) -> Sequence[float]:
        """The LSTM's and the n-grams'."""
        return (self.blend or DEFAULT_WEIGHTS) if self.ngrams else (1.0, 0.0)

    def combined(self, parts: list[Logits]) -> Logits:
        """Class weights multiply the odds, which is where training with a weighted loss would converge."""
        if not self.ngrams and not self.class_weights:
            return parts[0]
        return blend(parts, self.part_weights()[: len(parts)], self.class_weights)

    def metrics(self, documents: Documents, fit_blend: bool = False) -> dict[str, float]:
        if not isinstance(self.model, Classifier):
            documents = documents.twice() if self.model.settings.use_seq2seq_autoencoder else documents
            begin, end = documents.predicting()
            words = int((end - begin).sum())
            if not words:
                raise UserError("The documents to score hold no word of the vocabulary.")
            total = sum(float(part) for _, part in self._results(documents))
            loss = total / (words * len(self.model.encoder.directions))
            perplexity = math.exp(min(loss, 700))  # Beyond that, exp overflows.
            return {"perplexity": perplexity, "loss": loss, "examples": len(documents), "words": words}
        parts = self.parts(documents)
        if fit_blend and self.ngrams:
            self.blend = fit_weights(parts, documents.labels)
        return self.errors(parts, documents.labels)

    def errors(self, parts: list[Logits], labels: Integers) -> dict[str, float]:
        predictions = self.combined(parts)
        errors, *alone = (int((each.argmax(1) != labels).sum()) for each in (predictions, *parts))
        names = ("lstm_error_percent", "ngram_error_percent") if self.ngrams else ()
        known = np.flatnonzero(labels != NO_CLASS)
        return {
            "error_percent": 100 * errors / len(labels),
            "loss": float(-predictions[known, labels[known]].sum() / max(len(known), 1)),
            "examples": len(labels),
            "errors": errors,
            **{name: 100 * count / len(labels) for name, count in zip(names, alone, strict=False)},
        }

    def batches(self, documents: Documents) -> Iterator[tuple[Integers, Lanes]]:
        model, classifies = self.model, isinstance(self.model, Classifier)
        if model.settings.elmo_cell_size:
            whole = differentiable_batches(
                documents.last(model.settings.elmo_tokens), model.encoder.directions
            )
            return ((indices, batch.window) for indices, batch in whole)
        wide = classifies and model.settings.rnn_cell_size >= _WIDE
        return whole_documents(documents, self._batch_size, model.encoder.directions, not classifies, wide)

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
