"""Which words an embedding puts near each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advtext.models.word_vectors import Vectors

_SHOWN = 10


class Neighbours:
    def __init__(self, vectors: Vectors, words: Sequence[str]) -> None:
        """End-of-sequence comes last, and is nobody's neighbour."""
        self.vectors, self._words = vectors[:-1], words[:-1]
        self._units = self.vectors / np.maximum(np.linalg.norm(self.vectors, axis=1, keepdims=True), 1e-12)

    def around(self, word: str, other: str) -> dict[str, Any]:
        """The words nearest to `word` with their cosine distances, and where `other` ranks."""
        own, others = self._words.index(word), self._words.index(other)
        distances = 1 - self._units @ self._units[own]
        order = [each for each in np.argsort(distances, kind="stable").tolist() if each != own]
        return {
            "nearest": {self._words[each]: float(distances[each]) for each in order[:_SHOWN]},
            "other_rank": order.index(others) + 1,
            "other_distance": float(distances[others]),
        }

    def towards(self, ids: NDArray[Any], directions: Vectors, common_words: int) -> list[str]:
        """For each word, the one of its ten nearest common words that lies most in its direction.

        This is how Sato et al. (2018) read a perturbation as a substitution.
        """
        common = self._units[:common_words]
        if (count := min(_SHOWN, len(common) - 1)) < 1:
            return [self._words[each] for each in ids]
        distances = np.where(ids[:, None] == np.arange(len(common)), np.inf, -self._units[ids] @ common.T)
        nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
        steps = self.vectors[nearest] - self.vectors[ids, None]
        alignment = np.einsum("wnd,wd->wn", steps, directions) / (np.linalg.norm(steps, axis=2) + 1e-12)
        return [self._words[each] for each in nearest[np.arange(len(ids)), alignment.argmax(1)]]
