"""A language model's output layer: the full softmax, and its sampled estimate."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from advtext.layers.gradients import with_known_gradients
from advtext.layers.products import transposed

_BLOCK_LOGITS = 2**17  # Small enough to stay in the processor's cache.
_MIN_BLOCK_ROWS = 512
_EXCLUDED = -1e30


class SampledSoftmax(keras.layers.Layer):
    """One matrix serves both, so that the perplexity is that of the model that was trained."""

    def __init__(
        self,
        counts: Sequence[int],
        width: int,
        seed: int | None = None,
        tied: keras.Variable | None = None,
        **kwargs: Any,
    ) -> None:
        """`tied` is an embedding's table, to use in place of a matrix of its own."""
        super().__init__(**kwargs)
        self.kernel = (
            tied
            if tied is not None
            else self.add_weight(
                name="kernel", shape=(len(counts), width), initializer=keras.initializers.GlorotUniform(seed)
            )
        )
        # Adam would take thousands of steps to learn the words' frequencies.
        log_shares = np.log(np.array(counts, np.float64) / sum(counts))
        self.bias = self.add_weight(
            name="bias", shape=(len(counts),), initializer=lambda shape, dtype: tf.constant(log_shares, dtype)
        )
        self.built = True

    def negative_log_likelihood(self, outputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        """[tokens], under the full softmax. For evaluation: all logits are in memory at once."""
        logits = tf.matmul(outputs, self.kernel, transpose_b=True) + self.bias
        return tf.reduce_logsumexp(logits, 1) - tf.gather(logits, targets, batch_dims=1)

    def call(
        self,
        outputs: tf.Tensor,
        targets: tf.Tensor,
        weights: tf.Tensor,
        candidates: tuple[tf.Tensor, tf.Tensor] | None = None,
    ) -> tf.Tensor:
        """The training loss: a weighted sum over `outputs` ([tokens, width]).

        Each target competes with the candidates other than itself, every logit lowered by the log of the
        word's chance of being drawn. `candidates` holds the drawn ids and those logs; None takes all words.
        """
        size = self.bias.shape[0]
        rivals, log_chances = candidates or (tf.range(size), tf.zeros(size))
        bias = self.bias - log_chances
        target_logits = tf.reduce_sum(outputs * tf.gather(self.kernel.value, targets), 1) + tf.gather(
            bias, targets
        )
        sources = [outputs, target_logits, tf.gather(self.kernel.value, rivals), tf.gather(bias, rivals)]
        loss, gradients = _loss_and_gradients(list(map(tf.stop_gradient, sources)), targets, rivals, weights)
        return with_known_gradients(loss, sources, gradients)


def _loss_and_gradients(
    sources: list[tf.Tensor], targets: tf.Tensor, rivals: tf.Tensor, weights: tf.Tensor
) -> tuple[tf.Tensor, list[tf.Tensor]]:
    """Works through the tokens in blocks, so that the logits never exist all at once."""
    outputs, target_logits, kernel, bias = sources
    tokens = outputs.shape[0]
    rows = min(tokens, max(_MIN_BLOCK_ROWS, _BLOCK_LOGITS // rivals.shape[0]))
    blocks = -(-tokens // rows)
    columns = transposed(kernel)

    def in_blocks(values: tf.Tensor) -> tf.Tensor:
        padding = [[0, blocks * rows - tokens]] + [[0, 0]] * (len(values.shape) - 1)
        return tf.reshape(tf.pad(values, padding), [blocks, rows, *values.shape[1:]])

    per_token = [in_blocks(values) for values in (outputs, target_logits, targets, weights)]

    def block(index: tf.Tensor, sums: list[tf.Tensor], saved: list[tf.TensorArray]) -> tuple[Any, ...]:
        output, target_logit, target, weight = (values[index] for values in per_token)
        logits = tf.where(target[:, None] == rivals, _EXCLUDED, output @ columns + bias)
        top = tf.maximum(tf.reduce_max(logits, 1), target_logit)
        odds, target_odds = tf.exp(logits - top[:, None]), tf.exp(target_logit - top)
        total = tf.reduce_sum(odds, 1) + target_odds
        d_logits = odds * (weight / total)[:, None]
        terms = [
            tf.reduce_sum(weight * (tf.math.log(total) + top - target_logit)),
            transposed(output) @ d_logits,
            tf.reduce_sum(d_logits, 0),
        ]
        gradients = [d_logits @ kernel, weight * (target_odds / total - 1)]
        return (
            index + 1,
            [so_far + term for so_far, term in zip(sums, terms, strict=True)],
            [array.write(index, gradient) for array, gradient in zip(saved, gradients, strict=True)],
        )

    sums = [tf.zeros([]), tf.zeros_like(columns), tf.zeros_like(bias)]
    saved = [tf.TensorArray(tf.float32, blocks, element_shape=values.shape[1:]) for values in per_token[:2]]
    _, (loss, d_columns, d_bias), saved = tf.while_loop(lambda i, *_: i < blocks, block, (0, sums, saved))
    d_outputs = tf.reshape(saved[0].stack(), [blocks * rows, -1])[:tokens]
    d_target_logits = tf.reshape(saved[1].stack(), [-1])[:tokens]
    return loss, [d_outputs, d_target_logits, tf.transpose(d_columns), d_bias]
