"""Dropout and noise as functions of the seed, the step and a document's row.

So every pass over a batch sees the same masks, a resumed run repeats an unbroken one, and nothing
depends on how the batch is packed or sharded.
"""

import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf

from advtext.data.packing import Lanes


def derive_seed(seed: int, purpose: str) -> int:
    return zlib.crc32(f"{seed}/{purpose}".encode()) >> 1


class Randomness(NamedTuple):
    seed: int
    step: tf.Tensor
    drops: bool = True  # False turns dropout off.

    def _key(self, purpose: str) -> tf.Tensor:
        return tf.stack([derive_seed(self.seed, purpose), self.step])

    def normal(self, purpose: str, shape: Sequence[int]) -> tf.Tensor:
        return tf.random.stateless_normal(shape, self._key(purpose), alg="philox")

    def dropout_mask(self, purpose: str, shape: Sequence[int], keep: float) -> tf.Tensor:
        """0 or 1 / `keep`."""
        if keep == 1 or not self.drops:
            return tf.ones(shape)
        uniform = tf.random.stateless_uniform(shape, self._key(purpose), alg="philox")
        return tf.where(uniform < keep, 1 / keep, 0.0)


def per_token(draw: Callable[[list[int]], tf.Tensor], lanes: Lanes, window: int, width: int) -> tf.Tensor:
    """[directions, steps, lanes, width], independent within each document.

    Documents read one small table from different offsets, which is far cheaper than a draw per token.
    Sharing it is harmless, as a document's loss depends on its own values alone.
    """
    size = window + lanes.last_step.shape[0]
    table = draw([lanes.tokens.shape[0], size, width])
    return tf.gather(table, (lanes.document + lanes.position) % size, axis=1)
