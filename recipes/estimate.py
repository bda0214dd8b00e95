"""How long a run will take here: its matrix products, at this machine's measured rate."""

import functools
import time

import numpy as np

from advtext.data.corpus import Corpus, Documents
from advtext.data.documents import Split
from advtext.data.selection import labelled_documents, pretraining_documents
from advtext.settings import ClassifierSettings, PretrainSettings, TrainingSettings
from advtext.training.runtime import start_tensorflow

_SHARE_OF_PRODUCT_RATE = 0.55  # As measured on a CPU. See docs/performance.md.
_COMPILING_SECONDS = 8.0
_OPERATIONS_A_FILTER = 2800  # Over one word's spelling. Counted for every token, though repeats share it.
# Passes through the LSTM for a labelled batch, and for VAT's. Going back to inputs and weights counts as 2.
_PASSES = {"none": (3, 0), "rp": (6, 0), "vrp": (3, 4), "at": (6, 0), "vat": (3, 6), "atvat": (6, 6)}


def seconds(settings: TrainingSettings, corpus: Corpus) -> float:
    operations = settings.max_steps * step_operations(settings, corpus)
    return _COMPILING_SECONDS + operations / (_SHARE_OF_PRODUCT_RATE * _product_rate())


def step_operations(settings: TrainingSettings, corpus: Corpus) -> float:
    layers, dims, filters = settings.layer_widths(), settings.embedding_dims, settings.character_filters
    a_token = sum(8 * cells * (inputs + cells) for inputs, cells, _ in layers)
    a_token += filters * (_OPERATIONS_A_FILTER + 8 * filters + 2 * dims)
    frozen, reader = 0, settings.elmo_cell_size
    if reader:
        frozen, a_token = a_token, 8 * reader * (3 * dims + reader)

    def operations(documents: Documents, rows: int, passes: int) -> float:
        """Text before the window takes one pass, or none in ELMo."""
        lengths = np.minimum(documents.lengths, settings.elmo_tokens) if reader else documents.lengths
        window = lengths if reader else np.minimum(lengths, settings.num_timesteps)
        a_document = (passes * window + lengths - window).mean() * a_token + window.mean() * frozen
        return float(min(rows, len(documents)) * a_document * len(settings.directions)) if passes else 0.0

    if isinstance(settings, PretrainSettings):
        candidates = settings.num_candidate_samples
        a_token += 2 * layers[-1].outputs * (candidates if candidates > 0 else len(corpus.vocabulary))
        return operations(pretraining_documents(settings, corpus), settings.batch_size, 3)
    assert isinstance(settings, ClassifierSettings)
    labelled, unlabelled = _PASSES[settings.adv_training_method]
    all_text, rows = (
        corpus.documents(Split.TRAIN, Split.UNLABELED),
        settings.vat_batch_size or settings.batch_size,
    )
    return operations(labelled_documents(settings, corpus), settings.batch_size, labelled) + operations(
        all_text, rows, unlabelled
    )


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
