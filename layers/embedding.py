"""Word embeddings, standardised so that growing norms cannot drown a perturbation."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

SMALLEST_VARIANCE = 1e-6


@keras.saving.register_keras_serializable("advtext")
class NormalizedEmbedding(keras.layers.Layer):
    """Looks words up in a table whose every dimension has mean 0 and variance 1 over the running text.

    Gradients flow through the mean and the variance. Only the rows looked up are standardised.
    """

    def __init__(
        self,
        counts: Sequence[int],
        width: int,
        normalize: bool = True,
        seed: int | None = None,
        initial_range: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.normalize, self._counts, self._seed = normalize, np.array(counts), seed
        self.table = self.add_weight(
            name="table",
            shape=(len(counts), width),
            initializer=keras.initializers.RandomUniform(-initial_range, initial_range, seed),
        )
        shares = np.array(counts, np.float64) / sum(counts)
        self.shares = self.add_weight(
            name="shares",
            shape=(1, len(counts)),
            initializer=lambda shape, dtype: tf.constant(shares, dtype, shape),
            trainable=False,
        )
        self.built = True

    def get_config(self) -> dict[str, Any]:
        own = {"width": self.table.shape[1], "normalize": self.normalize, "seed": self._seed}
        return {**super().get_config(), "counts": self._counts.tolist(), **own}

    def moments(self) -> tf.Tensor:
        """[2, width]: the table's mean and mean square, with words weighted by frequency."""
        table, shares = tf.convert_to_tensor(self.table), tf.transpose(self.shares)
        return tf.stack([tf.reduce_sum(shares * power, 0) for power in (table, table * table)])

    def named_weights(self) -> dict[str, tf.Variable]:
        return {"embedding": self.table.value}

    def vectors(self) -> NDArray[np.float32]:
        """[words, width], as a look-up gives them."""
        return np.asarray(self(tf.range(self.table.shape[0])))

    def call(self, tokens: tf.Tensor, moments: tf.Tensor | None = None) -> tf.Tensor:
        """Pass `moments` to share one pass over the table between several look-ups."""
        rows = tf.gather(self.table.value, tokens)
        if not self.normalize:
            return rows
        moments = self.moments() if moments is None else moments
        return (rows - moments[0]) * tf.math.rsqrt(variance(moments) + SMALLEST_VARIANCE)


def variance(moments: tf.Tensor) -> tf.Tensor:
    mean, mean_square = tf.unstack(moments)
    return tf.maximum(mean_square - mean * mean, 0.0)
