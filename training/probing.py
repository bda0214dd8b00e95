"""How a trained classifier responds to perturbations of its input, without dropout."""

from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from advtext.data.batching import Batch, differentiable_batches
from advtext.data.corpus import Documents, Integers
from advtext.layers.perturbations import log_probabilities, scale_l2
from advtext.models.classifier import Classifier
from advtext.models.objectives import EmbeddedBatch
from advtext.models.randomness import Randomness
from advtext.settings import FORWARD, ClassifierSettings
from advtext.training.step import compiled

MAX_TOKENS = 4096  # Of a longer document, the last ones are probed.
Floats = NDArray[np.float32]


class Probe:
    def __init__(self, model: Classifier) -> None:
        self._model = model
        self._tokens = model.settings.elmo_tokens if model.settings.elmo_cell_size else MAX_TOKENS
        self._settings = ClassifierSettings(data_dir="-", train_dir="-", num_timesteps=MAX_TOKENS)
        self._gradient = compiled(self._margin_gradient)
        self._moved = compiled(self._log_probabilities_after_moving)
        self._directions = {
            "adversarial": lambda batch: -self._gradient(batch),
            "virtual_adversarial": compiled(lambda batch: self._embed(batch).virtual_direction()[1]),
            "random": compiled(self._noise),
        }

    def losses(self, documents: Documents, epsilon: float) -> dict[str, float]:
        """The curves of the paper's Figure 2."""
        (attacked,) = self._perturbed(documents, "adversarial", [epsilon])
        clean, moved = self._perturbed(documents, "virtual_adversarial", [0.0, epsilon])
        return {
            "adversarial_loss": float(-attacked[np.arange(len(documents)), documents.labels].mean()),
            "virtual_adversarial_loss": float((np.exp(clean) * (clean - moved)).sum(1).mean()),
        }

    def errors(self, documents: Documents, epsilons: Sequence[float]) -> dict[str, list[float]]:
        """In percent, at each epsilon."""
        return {
            kind: (
                100 * (self._perturbed(documents, kind, epsilons).argmax(2) != documents.labels).mean(1)
            ).tolist()
            for kind in ("adversarial", "random")
        }

    def gradients(self, documents: Documents) -> Iterator[Floats]:
        """For each document, [words, width]: the gradient of its label's log odds for each embedded word."""
        for indices, batch in self._batches(documents):
            gradient, lanes = self._gradient(batch).numpy(), batch.window
            for row, words in enumerate(np.minimum(documents.lengths[indices], self._tokens) - 1):
                end = lanes.last_step[row]
                sides = zip(
                    self._model.encoder.directions,
                    gradient[:, end - words : end, lanes.last_lane[row]],
                    strict=True,
                )
                yield np.sum([each if name == FORWARD else each[::-1] for name, each in sides], 0)

    def _perturbed(self, documents: Documents, kind: str, epsilons: Sequence[float]) -> NDArray[np.float64]:
        """Log probabilities: [epsilons, documents, classes]."""
        result = np.zeros((len(epsilons), len(documents), self._model.settings.num_classes))
        for indices, batch in self._batches(documents):
            direction = self._directions[kind](batch)
            for place, epsilon in enumerate(epsilons):
                moved = self._moved(batch, direction, tf.constant(epsilon, tf.float32))
                result[place, indices] = moved[: len(indices)]
        return result

    def _batches(self, documents: Documents) -> Iterator[tuple[Integers, Batch]]:
        return differentiable_batches(documents.last(self._tokens), self._model.encoder.directions)

    def _embed(self, batch: Batch) -> EmbeddedBatch:
        moments = self._model.encoder.embedding.moments()
        return EmbeddedBatch(
            self._model, self._settings, batch, moments, Randomness(0, tf.constant(0), False)
        )

    def _noise(self, batch: Batch) -> tf.Tensor:
        embedded = self._embed(batch)
        return embedded.noise() * embedded.mask

    def _margin_gradient(self, batch: Batch) -> tf.Tensor:
        """The cross-entropy's gradient points the opposite way, but vanishes for a sure prediction."""
        text = self._embed(batch)
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(text.embedded)
            predicted = log_probabilities(text.logits(text.embedded))
            is_label = batch.labels[:, None] == tf.range(predicted.shape[1])
            rivals = tf.reduce_logsumexp(tf.where(is_label, tf.float64.min, predicted), 1)
            margins = tf.gather(predicted, batch.labels, batch_dims=1) - rivals
            total = tf.reduce_sum(margins * tf.cast(batch.window.last_step >= 0, tf.float64))
        return tape.gradient(total, text.embedded)

    def _log_probabilities_after_moving(
        self, batch: Batch, direction: tf.Tensor, epsilon: tf.Tensor
    ) -> tf.Tensor:
        text = self._embed(batch)
        return log_probabilities(
            text.logits(text.embedded + scale_l2(direction, epsilon * text.unit, text.segments))
        )
