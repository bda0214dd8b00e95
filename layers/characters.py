"""ELMo's token encoder: convolutions over a word's spelling, two highway layers and a projection."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from advtext.layers.chunks import Weights, map_first_rows

_PLACES, _CHARACTER_WIDTH = 20, 16
_BEGIN, _END, _PADDING = 256, 257, 258
# For each width of filter, its share of the filters, as in ELMo.
_SHARES = {1: 1 / 64, 2: 1 / 64, 3: 1 / 32, 4: 1 / 16, 5: 1 / 8, 6: 1 / 4, 7: 1 / 2}
_HIGHWAYS, _CARRY_BIAS = 2, -2.0


def spell(word: str) -> list[int]:
    """Its UTF-8 bytes between two marks. A long word loses its middle."""
    letters, room = word.encode(), _PLACES - 2
    letters = letters if len(letters) <= room else letters[: room // 2] + letters[-room // 2 :]
    return [_BEGIN, *letters, _END] + [_PADDING] * (room - len(letters))


def standardized(values: tf.Tensor) -> tf.Tensor:
    """Each vector on its own, so that nothing depends on the batch."""
    centred = values - tf.reduce_mean(values, -1, keepdims=True)
    return centred * tf.math.rsqrt(tf.reduce_mean(centred * centred, -1, keepdims=True) + 1e-6)


class CharacterEmbedding(keras.layers.Layer):
    """Stands in for NormalizedEmbedding. Each word's vector is standardised, so it needs no moments."""

    def __init__(self, words: Sequence[str], width: int, filters: int, seed: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._spellings = np.array([spell(word) for word in words], np.int32)
        counts = {size: max(round(share * filters), 1) for size, share in _SHARES.items()}
        total = sum(counts.values())
        self.table = self.add_weight(
            name="table",
            shape=(_PADDING + 1, _CHARACTER_WIDTH),
            initializer=keras.initializers.RandomUniform(-1, 1, seed),
        )
        shapes = {f"filters_{size}": (size * _CHARACTER_WIDTH, count) for size, count in counts.items()}
        shapes |= {f"highway_{depth}": (total, 2 * total) for depth in range(_HIGHWAYS)}
        self.dense = {}
        for number, (name, (inputs, outputs)) in enumerate(
            {**shapes, "projection": (total, width)}.items(), 1
        ):
            initializer = keras.initializers.GlorotUniform(seed + number)
            self.dense[name] = keras.layers.Dense(outputs, kernel_initializer=initializer)
            self.dense[name].build((None, inputs))
        self.built = True

    def named_weights(self) -> dict[str, tf.Variable]:
        return {"characters/table": self.table.value} | {
            f"characters/{name}/{weight.name}": weight.value
            for name, layer in self.dense.items()
            for weight in layer.weights
        }

    def moments(self) -> tf.Tensor:
        return tf.zeros([2, 1])

    def vectors(self) -> NDArray[np.float32]:
        return np.asarray(self(tf.range(len(self._spellings))))

    def call(self, tokens: tf.Tensor, moments: tf.Tensor | None = None) -> tf.Tensor:
        """Most tokens repeat a word of their batch, so each word is encoded once."""
        words, count, place = _distinct(tf.reshape(tokens, [-1]))
        weights = tf.nest.map_structure(tf.convert_to_tensor, self.named_weights())
        width = self.dense["projection"].units
        vectors = map_first_rows(_encode, tf.gather(self._spellings, words), count, weights, width)
        return tf.gather(vectors, tf.reshape(place, tokens.shape))


def _distinct(ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """tf.unique with fixed shapes: the distinct ids followed by filler, their number, and each id's place."""
    order = tf.argsort(ids)
    ordered = tf.gather(ids, order)
    rank = tf.cumsum(tf.pad(tf.cast(ordered[1:] != ordered[:-1], tf.int32), [[1, 0]]))
    distinct = tf.tensor_scatter_nd_max(tf.zeros_like(ids), rank[:, None], ordered)
    return distinct, rank[-1] + 1, tf.scatter_nd(order[:, None], rank, ids.shape)


def _encode(spellings: tf.Tensor, weights: Weights) -> tf.Tensor:
    def dense(name: str, values: tf.Tensor) -> tf.Tensor:
        return values @ weights[f"characters/{name}/kernel"] + weights[f"characters/{name}/bias"]

    letters, found = tf.gather(weights["characters/table"], spellings), []
    for size in _SHARES:  # As matrix products, which XLA runs faster than its convolutions.
        places = _PLACES - size + 1
        frames = tf.concat([letters[:, shift : shift + places] for shift in range(size)], 2)
        responses = dense(f"filters_{size}", tf.reshape(frames, [-1, frames.shape[2]]))
        found.append(tf.reduce_max(tf.reshape(responses, [-1, places, responses.shape[1]]), 1))
    values = tf.nn.relu(tf.concat(found, 1))
    for depth in range(_HIGHWAYS):
        changed, gate = tf.split(dense(f"highway_{depth}", values), 2, 1)
        values += tf.sigmoid(gate + _CARRY_BIAS) * (tf.nn.relu(changed) - values)
    return standardized(dense("projection", values))
