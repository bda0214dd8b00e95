"""Random, adversarial and virtual adversarial perturbations of embedded text.

By default each row of `embedded` ([batch, ...]) is a document. For packed text, pass `Segments`.
"""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf


class Segments(NamedTuple):
    """Which tokens share one norm."""

    ids: tf.Tensor  # The shape of the embedded text without its last axis.
    total: int


def scale_l2(x: tf.Tensor, norm_length: float, segments: Segments | None = None) -> tf.Tensor:
    """Scales each document to L2 norm `norm_length`, over time and width together. Zero stays zero."""

    def over_document(
        values: tf.Tensor, reduce: Callable[..., tf.Tensor], join: Callable[..., tf.Tensor]
    ) -> tf.Tensor:
        if segments is None:
            return reduce(values, list(range(1, len(x.shape))), keepdims=True)
        return tf.gather(join(reduce(values, -1), segments.ids, segments.total), segments.ids)[..., None]

    # Dividing by the largest entry first keeps the squares of tiny gradients from underflowing.
    largest = over_document(tf.abs(x), tf.reduce_max, tf.math.unsorted_segment_max) + 1e-12
    squares = over_document(tf.square(x / largest), tf.reduce_sum, tf.math.unsorted_segment_sum)
    return x * (norm_length / (largest * tf.sqrt(squares + 1e-6)))


def add_perturbation(
    embedded: tf.Tensor, direction: tf.Tensor, norm_length: float, segments: Segments | None = None
) -> tf.Tensor:
    """Moves each document by `norm_length` along `direction`, which is held constant."""
    return embedded + scale_l2(tf.stop_gradient(direction), norm_length, segments)


def log_probabilities(logits: tf.Tensor) -> tf.Tensor:
    """[batch, classes], from one logit per class or, for two classes, a single logit.

    In float64, because VAT's direction is the difference of two nearly equal probabilities.
    """
    logits = tf.cast(logits, tf.float64)
    if logits.shape[-1] == 1:
        logits = tf.concat([tf.zeros_like(logits), logits], -1)
    return tf.nn.log_softmax(logits)


def kl_divergence(clean_logits: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """[batch]: KL(clean || perturbed), with the clean prediction held constant."""
    clean = log_probabilities(tf.stop_gradient(clean_logits))
    return tf.cast(tf.reduce_sum(tf.exp(clean) * (clean - log_probabilities(logits)), -1), logits.dtype)


def virtual_adversarial_direction(
    divergence: Callable[[tf.Tensor], tf.Tensor],
    embedded: tf.Tensor,
    noise: tf.Tensor,
    mask: tf.Tensor,
    probe_norm: float = 0.1,
    iterations: int = 1,
    segments: Segments | None = None,
) -> tf.Tensor:
    """The direction in which the prediction changes fastest, by power iteration from `noise`.

    `divergence` maps embedded text to the KL from the clean prediction. The probe moves only
    the tokens where `mask` is 1.
    """
    embedded = tf.stop_gradient(embedded)
    direction = noise * mask
    for _ in range(iterations):
        probed = add_perturbation(embedded, direction * mask, probe_norm, segments)
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(probed)
            loss = divergence(probed)
        direction = tape.gradient(loss, probed)
    return tf.stop_gradient(direction)
