"""Where training runs: the cores of a CPU, several GPUs, or the machines in TF_CONFIG."""

import dataclasses
import os

import tensorflow as tf

from advtext.errors import UserError
from advtext.training.runtime import cores

_MIN_ROWS_PER_SHARD = 16
_WIDTH_PER_ROW = 16


@dataclasses.dataclass(frozen=True)
class Devices:
    strategy: tf.distribute.Strategy
    shards_per_replica: int

    @property
    def shards(self) -> int:
        return int(self.strategy.num_replicas_in_sync) * self.shards_per_replica

    def shards_of(self, replica: int) -> range:
        return range(replica * self.shards_per_replica, (replica + 1) * self.shards_per_replica)

    def all_agree(self, value: int) -> bool:
        """Whether every worker has this `value`. All of them must ask."""
        if self.strategy.num_replicas_in_sync == 1:
            return True
        local = self.strategy.experimental_distribute_values_from_function(
            lambda _: tf.constant([value], tf.int64)
        )
        return bool(tf.reduce_all(self.strategy.gather(local, 0) == value))


def find_devices(batch_size: int, width: int) -> Devices:
    gpus = tf.config.list_physical_devices("GPU")
    if os.environ.get("TF_CONFIG"):
        try:
            strategy = tf.distribute.MultiWorkerMirroredStrategy()
        except (ValueError, KeyError, tf.errors.OpError) as error:
            raise UserError(f"Cannot join the cluster in TF_CONFIG: {error}") from None
        # Workers may differ in cores, but must cut a batch alike.
        return Devices(strategy, 1)
    if gpus:
        return Devices(tf.distribute.MirroredStrategy() if len(gpus) > 1 else tf.distribute.get_strategy(), 1)
    return Devices(tf.distribute.get_strategy(), cpu_shards(batch_size, width))


def cpu_shards(batch_size: int, width: int) -> int:
    # One step of a narrow LSTM is too small to split between cores, so each core takes a shard of the batch.
    # But each shard reads the whole kernel at every step, so a wide LSTM needs more rows to repay that.
    fewest_rows = max(_MIN_ROWS_PER_SHARD, width // _WIDTH_PER_ROW)
    return max(1, min(cores(), batch_size // fewest_rows))
