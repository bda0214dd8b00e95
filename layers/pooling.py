"""Pooling over the documents of packed text, which may come a piece at a time."""

from typing import NamedTuple

import tensorflow as tf


class Pooled(NamedTuple):
    """What has been seen of each document so far. XLA drops the parts that nothing uses."""

    largest: tf.Tensor  # [rows, width]
    total: tf.Tensor  # [rows, width]
    tokens: tf.Tensor  # [rows, 1]

    @classmethod
    def empty(cls, rows: int, width: int) -> "Pooled":
        # An LSTM's outputs are above -1.
        return cls(-tf.ones([rows, width]), tf.zeros([rows, width]), tf.zeros([rows, 1]))

    def add(self, outputs: tf.Tensor, row: tf.Tensor) -> "Pooled":
        """Takes in `outputs` ([steps, lanes, width]). `row` ([steps, lanes]) is `rows` at padding."""
        segments = self.total.shape[0] + 1
        outputs, row = tf.reshape(outputs, [-1, outputs.shape[-1]]), tf.reshape(row, [-1])
        return Pooled(
            tf.maximum(self.largest, tf.math.unsorted_segment_max(outputs, row, segments)[:-1]),
            self.total + tf.math.unsorted_segment_sum(outputs, row, segments)[:-1],
            self.tokens + tf.math.unsorted_segment_sum(tf.ones([row.shape[0], 1]), row, segments)[:-1],
        )

    def mean(self) -> tf.Tensor:
        return self.total / tf.maximum(self.tokens, 1.0)
