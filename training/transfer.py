"""A trained model's weights, rearranged for another vocabulary."""

import re

import numpy as np

from advtext.data.vocabulary import Vocabulary
from advtext.layers.embedding import SMALLEST_VARIANCE
from advtext.models.word_vectors import Vectors
from advtext.settings import Architecture
from advtext.training.run_folder import Arrays, RunFolder

_BY_WORD = ("embedding", "softmax/kernel", "softmax/bias")


def for_vocabulary(run: RunFolder, new: Vocabulary) -> Arrays:
    """A known word keeps its rows, and a new one gets their mean."""
    arrays, old = run.weights(), run.vocabulary()
    if old.digest == new.digest:
        return arrays
    ids = {word: index for index, word in enumerate(old.words)}
    rows = [ids.get(word, len(old)) for word in new.words]
    print(f"{run.path} knows {len(rows) - rows.count(len(old)):,} of the {len(rows):,} words.")
    moved = {
        name: np.concatenate([arrays[name], arrays[name].mean(0, keepdims=True)])[rows]
        for name in _BY_WORD
        if name in arrays
    }
    if "embedding" in arrays and Architecture.recorded(run.description().settings)["normalize_embeddings"]:
        # Other counts standardise the embedding otherwise. The first LSTM undoes that, and so acts as before.
        old_mean, old_spread = _standardization(arrays["embedding"], old)
        mean, spread = _standardization(moved["embedding"], new)
        for name in filter(re.compile(r"lstm/\w+/0/kernel").fullmatch, arrays):
            of_inputs = arrays[name][: len(mean)]
            arrays[name.replace("kernel", "bias")] += ((mean - old_mean) / old_spread) @ of_inputs
            of_inputs *= (spread / old_spread)[:, None]
    return arrays | moved


def _standardization(table: Vectors, vocabulary: Vocabulary) -> tuple[Vectors, Vectors]:
    mean = np.average(table, 0, vocabulary.counts)
    return mean, np.sqrt(np.average((table - mean) ** 2, 0, vocabulary.counts) + SMALLEST_VARIANCE)
