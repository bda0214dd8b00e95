"""How long a run will take here: its matrix products, at this machine's measured rate."""

import functools
import time

import numpy as np

from advtext.data.corpus import Corpus
from advtext.data.documents import Split
from advtext.settings import ClassifierSettings, PretrainSettings, TrainingSettings
from advtext.training.runtime import start_tensorflow

_SHARE_OF_PRODUCT_RATE = 0.55  # As measured on a CPU. See docs/performance.md.
_COMPILING_SECONDS = 8.0
# Passes through the LSTM for a labelled batch, and for VAT's. Going back to inputs and weights counts as 2.
_PASSES = {"none": (3, 0), "rp": (6, 0), "vrp": (3, 4), "at": (6, 0), "vat": (3, 6), "atvat": (6, 6)}


def seconds(settings: TrainingSettings, corpus: Corpus) -> float:
    width, directions = settings.rnn_cell_size, 1 + settings.bidir_lstm
    a_token = 8 * width * (settings.embedding_dims + (2 * settings.rnn_num_layers - 1) * width)

    def tokens(rows: int, passes: int, *splits: Split) -> float:
        """Text before the window takes one pass."""
        lengths = corpus.documents(*splits).lengths
        window = float(np.minimum(lengths, settings.num_timesteps).mean())
        return rows * (passes * window + float(lengths.mean()) - window) if passes else 0.0

    if isinstance(settings, ClassifierSettings):
        labelled, unlabelled = _PASSES[settings.adv_training_method]
        a_step = tokens(settings.batch_size, labelled, Split.TRAIN)
        a_step += tokens(
            settings.vat_batch_size or settings.batch_size, unlabelled, Split.TRAIN, Split.UNLABELED
        )
    else:
        assert isinstance(settings, PretrainSettings)
        a_token += 2 * width * settings.num_candidate_samples
        a_step = tokens(settings.batch_size, 3, Split.TRAIN, Split.UNLABELED)
    operations = settings.max_steps * a_step * a_token * directions
    return _COMPILING_SECONDS + operations / (_SHARE_OF_PRODUCT_RATE * _product_rate())


@functools.cache
def _product_rate(size: int = 3072) -> float:
    """Operations a second, on the GPU if there is one."""
    start_tensorflow()
    import tensorflow as tf

    matrix, multiply, times = tf.ones([size, size]), tf.function(tf.matmul, jit_compile=True), []
    for _ in range(4):
        started = time.perf_counter()
        float(multiply(matrix, matrix)[0, 0])
        times.append(time.perf_counter() - started)
    return 2 * size**3 / min(times)


def in_words(duration: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600)):
        if duration >= 2 * length:
            return f"{duration / length:,.1f} {unit}"
    return f"{duration / 60:.0f} minutes" if duration >= 90 else "a minute"
