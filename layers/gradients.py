"""Reuse of a backward pass."""

from collections.abc import Callable, Sequence

import tensorflow as tf


def with_known_gradients(
    value: tf.Tensor, sources: Sequence[tf.Tensor], gradients: Sequence[tf.Tensor]
) -> tf.Tensor:
    """The scalar `value`, for which a tape takes `gradients` instead of computing them again."""
    constant = tf.stop_gradient(value)

    @tf.custom_gradient
    def replay(*_: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], list[tf.Tensor]]]:
        return tf.identity(constant), lambda upstream: [upstream * gradient for gradient in gradients]

    return replay(*map(tf.convert_to_tensor, sources))
