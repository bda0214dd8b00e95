"""The paper's optimiser: Adam with a scheduled rate, clipping, and a moving average of the weights."""

from collections.abc import Mapping

import tensorflow as tf

from advtext.layers.batch_norm import STATISTICS
from advtext.models.elmo import FROZEN
from advtext.settings import TrainingSettings
from advtext.training import schedules

_EPSILON = 1e-8
_AVERAGE_DECAY, _STATISTICS_DECAY = 0.999, 0.9


class Optimizer:
    def __init__(
        self,
        settings: TrainingSettings,
        weights: Mapping[str, tf.Variable],
        averages: Mapping[str, tf.Variable],
    ) -> None:
        """`averages` are the weights of a second model: the one that is evaluated."""
        self._settings, self.weights, self.averages = settings, weights, averages
        self.trained = {name: weight for name, weight in weights.items() if not name.startswith(FROZEN)}
        self._above = schedules.layers_above([name for name in self.trained if not name.endswith(STATISTICS)])
        self._layers = max(self._above.values()) + 1
        self._means, self._squares = (
            {name: tf.Variable(tf.zeros(weights[name].shape), trainable=False) for name in self._above}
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
        settings, step = self._settings, tf.cast(step, tf.float64)
        done, beta_1, beta_2 = step + 1, settings.adam_beta_1, settings.adam_beta_2
        moving, rates = zip(*(self._layer(above, step) for above in range(self._layers)), strict=True)
        norm = tf.linalg.global_norm(
            [gradients[name] * moving[above] for name, above in self._above.items() if name != "embedding"]
        )
        clip = settings.max_grad_norm / tf.maximum(norm, settings.max_grad_norm)
        forgetting = tf.cast(1 - tf.minimum((1 + done) / (10 + done), _AVERAGE_DECAY), tf.float32)
        for name, weight in self.trained.items():
            if (above := self._above.get(name)) is None:  # A plain mean at first, to forget its start.
                change = tf.cast(tf.maximum(1 / done, 1 - _STATISTICS_DECAY), tf.float32) * gradients[name]
            else:
                gradient = gradients[name] * (moving[above] if name == "embedding" else moving[above] * clip)
                mean = beta_1 * self._means[name] + (1 - beta_1) * gradient
                square = beta_2 * self._squares[name] + (1 - beta_2) * gradient * gradient
                rate = rates[above] * settings.embedding_rate_factor if name == "embedding" else rates[above]
                change = rate * mean / (tf.sqrt(square) + _EPSILON)
                self._means[name].assign(mean)
                self._squares[name].assign(square)
            weight.assign(moved := weight - change)
            self.averages[name].assign_add(forgetting * (moved - self.averages[name]))
        return norm

    def _layer(self, above: int, step: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """1 if the layer moves in this step or else 0, and its rate with Adam's correction of bias.

        The correction counts from the layer's thaw, as its moments fade to 0 while it is frozen.
        """
        settings, updates = self._settings, tf.zeros_like(step)
        for begin, end in schedules.moving_spans(settings, above, self._layers):
            updates = tf.where((step >= begin) & (step < end), step + 1 - begin, updates)
        moving, updates = tf.cast(updates > 0, tf.float64), tf.maximum(updates, 1)
        rate = schedules.learning_rate(settings, step) / settings.layer_rate_divisor**above
        rate = rate * tf.sqrt(1 - settings.adam_beta_2**updates) / (1 - settings.adam_beta_1**updates)
        return tf.cast(moving, tf.float32), tf.cast(moving * rate, tf.float32)
