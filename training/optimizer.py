"""The paper's optimiser: Adam with a decaying rate, clipping, and a moving average of the weights."""

from collections.abc import Mapping

import tensorflow as tf

from advtext.settings import TrainingSettings

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8
_AVERAGE_DECAY = 0.999


class Optimizer:
    def __init__(
        self,
        settings: TrainingSettings,
        weights: Mapping[str, tf.Variable],
        averages: Mapping[str, tf.Variable],
    ) -> None:
        """`averages` are the weights of a second model: the one that is evaluated."""
        self._settings, self.weights, self.averages = settings, weights, averages
        self._means, self._squares = (
            {name: tf.Variable(tf.zeros(weight.shape), trainable=False) for name, weight in weights.items()}
            for _ in range(2)
        )

    def variables(self) -> dict[str, tf.Variable]:
        """All that a checkpoint holds."""
        groups = {
            "weights": self.weights,
            "averages": self.averages,
            "adam_means": self._means,
            "adam_squares": self._squares,
        }
        return {
            f"{group}/{name}": each for group, members in groups.items() for name, each in members.items()
        }

    def apply(self, gradients: Mapping[str, tf.Tensor], step: tf.Tensor) -> tf.Tensor:
        """Makes update number `step`, counted from 0. Returns the gradient's norm before clipping."""
        settings, done = self._settings, tf.cast(step, tf.float64) + 1
        norm = tf.linalg.global_norm(
            [gradient for name, gradient in gradients.items() if name != "embedding"]
        )
        clip = settings.max_grad_norm / tf.maximum(norm, settings.max_grad_norm)
        rate = settings.learning_rate * settings.learning_rate_decay_factor ** (done - 1)
        rate = tf.cast(rate * tf.sqrt(1 - _BETA_2**done) / (1 - _BETA_1**done), tf.float32)
        forgetting = tf.cast(1 - tf.minimum((1 + done) / (10 + done), _AVERAGE_DECAY), tf.float32)
        for name, weight in self.weights.items():
            gradient = gradients[name] if name == "embedding" else gradients[name] * clip
            mean = _BETA_1 * self._means[name] + (1 - _BETA_1) * gradient
            square = _BETA_2 * self._squares[name] + (1 - _BETA_2) * gradient * gradient
            own_rate = rate * settings.embedding_rate_factor if name == "embedding" else rate
            moved = weight - own_rate * mean / (tf.sqrt(square) + _EPSILON)
            self._means[name].assign(mean)
            self._squares[name].assign(square)
            weight.assign(moved)
            self.averages[name].assign_add(forgetting * (moved - self.averages[name]))
        return norm
