"""Pooling over the documents of packed text, which may come a piece at a time."""

from typing import NamedTuple

import tensorflow as tf

_LOWEST = -1e30


class Pooled(NamedTuple):
    """What has been seen of each document so far. XLA drops the parts that nothing uses."""

    largest: tf.Tensor  # [rows, width]
    smallest: tf.Tensor  # [rows, width]
    total: tf.Tensor  # [rows, width]
    cubes: tf.Tensor  # [rows, width]
    tokens: tf.Tensor  # [rows, 1]
    attended: tf.Tensor  # [rows, width]: the outputs, each times exp(its score - top score).
    attention: tf.Tensor  # [rows, 1]: the sum of those factors.
    top_score: tf.Tensor  # [rows, 1]

    @classmethod
    def empty(cls, rows: int, width: int) -> "Pooled":
        wide, narrow = tf.zeros([rows, width]), tf.zeros([rows, 1])
        return cls(wide + _LOWEST, wide - _LOWEST, wide, wide, narrow, wide, narrow, narrow + _LOWEST)

    def add(
        self, outputs: tf.Tensor, row: tf.Tensor, poolings: str, query: tf.Tensor | None = None
    ) -> "Pooled":
        """Takes in `outputs` ([steps, lanes, width]). `row` ([steps, lanes]) is `rows` at padding.

        A token's attention score is tanh(its output) times `query` ([width, 1]).
        """
        segments = self.total.shape[0] + 1
        outputs, row = tf.reshape(outputs, [-1, outputs.shape[-1]]), tf.reshape(row, [-1])

        def summed(values: tf.Tensor) -> tf.Tensor:
            return tf.math.unsorted_segment_sum(values, row, segments)[:-1]

        pooled = self._replace(
            largest=tf.maximum(self.largest, tf.math.unsorted_segment_max(outputs, row, segments)[:-1]),
            total=self.total + summed(outputs),
            tokens=self.tokens + summed(tf.ones([row.shape[0], 1])),
        )
        if "min" in poolings:
            smallest = tf.math.unsorted_segment_min(outputs, row, segments)[:-1]
            pooled = pooled._replace(smallest=tf.minimum(self.smallest, smallest))
        if "cube" in poolings:
            pooled = pooled._replace(cubes=self.cubes + summed(outputs * outputs * outputs))
        if query is None:
            return pooled
        scores = tf.tanh(outputs) @ query
        top = tf.math.unsorted_segment_max(tf.stop_gradient(scores), row, segments)
        top = tf.maximum(top, tf.pad(self.top_score, [[0, 1], [0, 0]]))
        factors, fading = tf.exp(scores - tf.gather(top, row)), tf.exp(self.top_score - top[:-1])
        return pooled._replace(
            attended=fading * self.attended + summed(factors * outputs),
            attention=fading * self.attention + summed(factors),
            top_score=top[:-1],
        )

    def view(self, pooling: str) -> tf.Tensor:
        """[rows, width]. A row without text gets zeros."""
        tokens = tf.maximum(self.tokens, 1.0)
        if pooling == "mean":
            return self.total / tokens
        if pooling == "cube":  # The cube root of the mean cube, smoothed at 0, where it is infinitely steep.
            return self.cubes / tokens * (tf.square(self.cubes / tokens) + 1e-16) ** (-1 / 3)
        if pooling == "attention":  # The top token's factor is 1, so only a row without text sums to less.
            return self.attended / tf.maximum(self.attention, 0.5)
        return tf.where(self.tokens > 0, self.largest if pooling == "max" else self.smallest, 0.0)
