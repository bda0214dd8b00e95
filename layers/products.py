"""Matrix products in the form that XLA runs fastest."""

import contextlib
import contextvars
from collections.abc import Iterator

import tensorflow as tf
from tensorflow.compiler.tf2xla.python.xla import optimization_barrier

_FOR_XLA = contextvars.ContextVar("for_xla", default=True)


@contextlib.contextmanager
def without_xla() -> Iterator[None]:
    """What is traced within it uses only operations that run without XLA."""
    token = _FOR_XLA.set(False)
    try:
        yield
    finally:
        _FOR_XLA.reset(token)


def product(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """A float32 product of factors in the precision of `right`."""
    if right.dtype == tf.float32:
        return tf.matmul(left, right)
    return tf.matmul(tf.cast(left, right.dtype), right, output_type=tf.float32)


def materialized(*tensors: tf.Tensor) -> list[tf.Tensor]:
    """The same values, which XLA must write to memory instead of fusing them into what follows."""
    return list(optimization_barrier(*tensors) if _FOR_XLA.get() else tensors)


def transposed(matrix: tf.Tensor) -> tf.Tensor:
    """A copy. XLA would fold the transposition into a product, and then pick a slower kernel."""
    return materialized(tf.transpose(matrix))[0]
