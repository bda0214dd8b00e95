"""Measures this machine, for the estimates of a fit's costs.

NumPy's speed says little about the LSTM's: XLA can be twice as fast as NumPy on one processor, and slower on
the next. So each is timed by itself.
"""

import concurrent.futures
import statistics
import time
from collections.abc import Callable

import numpy as np
import threadpoolctl

from advtext.training.runtime import start_tensorflow

_MATRIX = 512
# About what a batch of long documents packs into, for an LSTM of medium size.
_STEPS, _LANES, _WIDTH = 256, 24, 128


def product_rate() -> float:
    """NumPy's GFLOP/s on one core."""
    matrix = np.ones((_MATRIX, _MATRIX), np.float32)
    with threadpoolctl.threadpool_limits(1):
        return 2 * _MATRIX**3 / _seconds(lambda: matrix @ matrix, 50) / 1e9


def lstm_rate(batch_size: int) -> float:
    """Tokens a second through an LSTM and back, on as many cores as share a batch of this size."""
    start_tensorflow()
    import tensorflow as tf

    from advtext.layers.lstm import LSTM, State
    from advtext.training.distribution import cpu_shards
    from advtext.training.step import compiled

    shards, lstm = cpu_shards(batch_size, _WIDTH), LSTM(_WIDTH, _WIDTH, seed=0)
    inputs = tf.random.stateless_normal([_STEPS, _LANES // shards, _WIDTH], [0, 0])

    @compiled
    def gradients(inputs: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            zeros = tf.zeros_like(inputs[0])
            outputs = lstm(inputs, tf.ones(inputs.shape[:2], tf.bool), State(zeros, zeros)).output
        return list(tape.gradient(outputs, [inputs, lstm.kernel]))

    def one_shard(_: int) -> None:
        gradients(inputs)[-1].numpy()

    one_shard(0)
    with concurrent.futures.ThreadPoolExecutor(shards) as pool:
        return _STEPS * _LANES / _seconds(lambda: list(pool.map(one_shard, range(shards))), 9)


def _seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)
