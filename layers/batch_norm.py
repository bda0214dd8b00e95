"""Batch normalisation over the rows of a shard that hold a document."""

from typing import Any

import keras
import tensorflow as tf

from advtext.layers.embedding import variance
from advtext.layers.gradients import with_known_gradients

STATISTICS = "statistics"  # The optimiser gives weights of this name a running mean's update.
_FEWEST_ROWS = 4  # Normalised among themselves, fewer rows keep little but their order.
_EPSILON = 1e-5


class BatchNorm(keras.layers.Layer):
    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale = self.add_weight(name="scale", shape=(width,), initializer="ones")
        self.shift = self.add_weight(name="shift", shape=(width,), initializer="zeros")
        # The running mean and mean square. Unlike a variance, both add up over shards and single examples.
        self.statistics = self.add_weight(
            name=STATISTICS,
            shape=(2, width),
            initializer=lambda shape, dtype: tf.tile([[0.0], [1.0]], [1, width]),
        )
        self.built = True

    def call(self, values: tf.Tensor, present: tf.Tensor | None = None) -> tf.Tensor:
        """In training, `present` ([rows]) marks the rows to take statistics from."""
        running = tf.stop_gradient(self.statistics)
        mean, spread = running[0], variance(running)
        if present is not None:
            count = tf.reduce_sum(tf.cast(present, tf.float32))
            shares = tf.cast(present, tf.float32)[:, None] / tf.maximum(count, 1.0)
            mean = tf.where(count >= _FEWEST_ROWS, tf.reduce_sum(shares * values, 0), mean)
            spread = tf.where(
                count >= _FEWEST_ROWS, tf.reduce_sum(shares * tf.square(values - mean), 0), spread
            )
        return (values - mean) * tf.math.rsqrt(spread + _EPSILON) * self.scale + self.shift

    def tracking(self, values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        """A loss of 0, whose gradient is how far the running statistics are from those of `values`.

        So they travel with the other gradients, between shards and machines. `weights` sum to 1 over those.
        """
        gaps = self.statistics[:, None] - tf.stack([values, tf.square(values)])
        gradient = tf.stop_gradient(tf.reduce_sum(weights[:, None] * gaps, 1))
        return with_known_gradients(tf.zeros([]), [self.statistics.value], [gradient])
