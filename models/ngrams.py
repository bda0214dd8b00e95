"""Logistic regression on hashed word n-grams, scaled by naive Bayes (Wang & Manning, ACL 2012).

Its mistakes differ from an LSTM's, so the two are better together than either is alone.
"""

import dataclasses
import functools
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from advtext.data.corpus import Documents, Integers

# Stored models depend on these three.
MIXING_SHIFT = 29
HASH_BITS = 24
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

_MAX_WEIGHTS = 8_000_000
_BLOCK_TOKENS = 200_000
_PENALTY = 1 / 30
_MAX_PASSES = 100  # Bounds the time. Only contradictory labels need more.
_CERTAIN = 10.0  # The logit of a class that has every document.


@dataclasses.dataclass(frozen=True)
class NgramModel:
    order: int
    buckets: Integers  # The hash values that have weights.
    weights: NDArray[np.float32]  # [buckets, classes]
    bias: NDArray[np.float32]  # [classes]

    @classmethod
    def fit(cls, documents: Documents, classes: int, order: int) -> "NgramModel":
        """One class against the rest, for each class."""
        from sklearn.exceptions import ConvergenceWarning  # Slow to import, and not needed to predict.
        from sklearn.linear_model import LogisticRegression

        labels = documents.labels if documents.labels.ndim == 1 else documents.labels.argmax(1)
        present = _hashed(documents, order)
        found_in = np.bincount(present.indices)
        buckets = np.flatnonzero(found_in >= min(2, int(found_in.max())))
        commonest = np.argsort(-found_in[buckets], kind="stable")[: _MAX_WEIGHTS // classes]
        buckets = np.sort(buckets[commonest]).astype(np.int32)
        features = _features(present, _columns(buckets), len(buckets))
        weights, bias = np.zeros((len(buckets), classes), np.float32), np.zeros(classes, np.float32)
        for label in range(classes == 2, classes):
            members = labels == label
            if members.all() or not members.any():
                bias[label] = _CERTAIN if members.any() else -_CERTAIN
                continue
            inside = np.bincount(features[members].indices, minlength=len(buckets)) + 1.0
            outside = found_in[buckets] + 2.0 - inside
            ratios = np.log(inside / inside.sum() * outside.sum() / outside)
            scaled = scipy.sparse.csr_array(
                (features.data * ratios[features.indices], features.indices, features.indptr), features.shape
            )
            regression = LogisticRegression(
                alpha=_PENALTY,
                solver="liblinear",
                dual=True,
                tol=0.1,
                max_iter=_MAX_PASSES,
                random_state=0,
            )
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                warnings.filterwarnings("ignore", ".*'(liblinear|dual)' was deprecated", FutureWarning)
                regression.fit(scaled, members)
            weights[:, label], bias[label] = regression.coef_[0] * ratios, regression.intercept_[0]
        return cls(order, buckets, weights, bias)

    @functools.cached_property
    def _columns(self) -> Integers:
        return _columns(self.buckets)

    def logits(self, documents: Documents) -> NDArray[np.float64]:
        features = _features(_hashed(documents, int(self.order)), self._columns, len(self.buckets))
        return np.asarray(features @ self.weights + self.bias, np.float64)

    def contributions(self, documents: Documents, rivals: Integers) -> NDArray[np.float64]:
        """Each token's share in the lead of its document's label over its rival, the bias left out."""
        row, position, tokens = documents.flattened()
        scales, shares = np.diff(_hashed(documents, int(self.order)).indptr) ** -0.5, np.zeros(len(row))
        for back, bucket in _buckets(tokens, int(self.order)):
            ends = np.flatnonzero((position >= back) & (self._columns[bucket] >= 0))
            rows, column = row[ends], self._columns[bucket[ends]]
            _, which, repeats = np.unique(rows << HASH_BITS | column, return_inverse=True, return_counts=True)
            lead = self.weights[column, documents.labels[rows]] - self.weights[column, rivals[rows]]
            for offset in range(back + 1):
                shares[ends - offset] += lead * scales[rows] / repeats[which] / (back + 1)
        return shares


def _buckets(tokens: Integers, order: int) -> Iterator[tuple[int, Integers]]:
    """For each distance back, the hash of the n-gram that reaches from there to each token."""
    words, hashes = tokens.astype(np.uint64) + 1, np.zeros(len(tokens), np.uint64)
    for back in range(order):
        hashes = (hashes + np.roll(words, back)) * MULTIPLIER
        hashes ^= hashes >> MIXING_SHIFT
        yield back, (hashes * MULTIPLIER >> (64 - HASH_BITS)).astype(np.int64)


def _hashed(documents: Documents, order: int) -> Any:
    """[documents, buckets], sparse: which n-grams a document has. End-of-sequence counts as a word."""
    blocks = []
    block_of = np.cumsum(documents.lengths) // _BLOCK_TOKENS
    for indices in np.split(np.arange(len(documents)), np.flatnonzero(np.diff(block_of)) + 1):
        row, position, tokens = documents.take(indices).flattened()
        keys = [(row << HASH_BITS | bucket)[position >= back] for back, bucket in _buckets(tokens, order)]
        ordered = np.sort(np.concatenate(keys))
        row, bucket = np.divmod(ordered[np.diff(ordered, prepend=-1) > 0], 2**HASH_BITS)
        starts = np.searchsorted(row, np.arange(len(indices) + 1))
        entries = (np.ones(len(row), bool), bucket.astype(np.int32), starts.astype(np.int32))
        blocks.append(scipy.sparse.csr_array(entries, (len(indices), 2**HASH_BITS)))
    return scipy.sparse.vstack(blocks, format="csr")


def _columns(buckets: Integers) -> Integers:
    columns = np.full(2**HASH_BITS, -1, np.int32)
    columns[buckets] = np.arange(len(buckets))
    return columns


def _features(present: Any, columns: Integers, width: int) -> Any:
    """The n-grams that have a column, each document scaled by the norm that all of its n-grams have."""
    column, counts = columns[present.indices], np.diff(present.indptr)
    kept = column >= 0
    starts = np.append(0, np.cumsum(kept, dtype=np.int32))[present.indptr].astype(np.int32)
    values = np.repeat(counts.astype(np.float32) ** -0.5, np.diff(starts))
    return scipy.sparse.csr_array((values, column[kept], starts), (present.shape[0], width))
