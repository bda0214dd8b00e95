"""Work on as many rows as a step turns out to need, though XLA fixes every shape beforehand."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

Weights = dict[str, tf.Tensor]

_CHUNK_ROWS = 256


def map_first_rows(
    function: Callable[[tf.Tensor, Weights], tf.Tensor],
    rows: tf.Tensor,
    count: tf.Tensor,
    weights: Weights,
    width: int,
) -> tf.Tensor:
    """[rows, width]: `function` of each of the first `count` rows, and filler after them.

    Gradients go to the weights. They run `function` again, so memory holds only one chunk's activations.
    """
    size = min(_CHUNK_ROWS, rows.shape[0])
    chunks = tf.reshape(tf.pad(rows, [[0, -rows.shape[0] % size], [0, 0]]), [-1, size, rows.shape[1]])

    def fold(step: Callable[[tf.Tensor, Any], Any], start: Any) -> Any:
        return tf.while_loop(
            lambda at, _: at * size < count, lambda at, it: (at + 1, step(at, it)), (0, start)
        )[1]

    @tf.custom_gradient
    def mapped(*values: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], list[tf.Tensor]]]:
        # Hidden from tapes, which would otherwise make the loops save all that they compute.
        fixed = list(map(tf.stop_gradient, values))

        def of_chunk(at: tf.Tensor) -> tf.Tensor:
            return function(chunks[at], dict(zip(weights, fixed, strict=True)))

        def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
            upstream = tf.stop_gradient(tf.convert_to_tensor(upstream))

            def add(at: tf.Tensor, sums: list[tf.Tensor]) -> list[tf.Tensor]:
                with tf.GradientTape() as tape:
                    tape.watch(fixed)
                    result = of_chunk(at)
                parts = tape.gradient(result, fixed, upstream[at])
                return [total + tf.convert_to_tensor(part) for total, part in zip(sums, parts, strict=True)]

            return list(fold(add, list(map(tf.zeros_like, fixed))))

        results = tf.TensorArray(tf.float32, chunks.shape[0], element_shape=[size, width])
        return fold(lambda at, so_far: so_far.write(at, of_chunk(at)), results).stack(), gradient

    return tf.reshape(mapped(*weights.values()), [-1, width])[: rows.shape[0]]
