"""Negative samples for the sampled softmax. TensorFlow's samplers do not compile under XLA."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


class Candidates(NamedTuple):
    words: Any  # [samples]: distinct ids.
    log_chances: Any  # [vocabulary]: of each word's being among them.


class CandidateSampler:
    """Draws words in proportion to their counts until it has `samples` different ones."""

    def __init__(self, counts: Sequence[int], samples: int, seed: tuple[int, int]) -> None:
        shares = np.array(counts, np.float64) / sum(counts)
        self._cumulative = np.cumsum(shares)[:-1]
        self._log_miss = np.log1p(-shares).astype(np.float32)
        self._samples, self._seed = samples, seed

    def draw(self, step: int) -> Candidates:
        random = np.random.default_rng((*self._seed, step))
        draws = first_seen = np.zeros(0, np.int64)
        while len(first_seen) < self._samples:
            more = np.searchsorted(self._cumulative, random.random(len(draws) + 4 * self._samples), "right")
            draws = np.concatenate([draws, more])
            first_seen = np.unique(draws, return_index=True)[1]
        first_seen = np.sort(first_seen)[: self._samples]
        tries = np.float32(first_seen[-1] + 1)
        return Candidates(draws[first_seen].astype(np.int32), np.log(-np.expm1(tries * self._log_miss)))
