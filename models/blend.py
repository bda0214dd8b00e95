"""One prediction from the LSTM's and the n-gram model's: a weighted sum of their logits."""

from collections.abc import Sequence

import numpy as np
import scipy.optimize
import scipy.special
from numpy.typing import NDArray

from advtext.data.corpus import Integers

Logits = NDArray[np.float64]  # [documents, classes]

DEFAULT_WEIGHTS = (0.6, 0.6)
_PULL_TO_DEFAULT = 4.0  # In nats, so that a handful of validation documents cannot decide alone.


def blend(
    parts: Sequence[Logits], weights: Sequence[float], class_weights: list[float] | None = None
) -> Logits:
    """Log probabilities."""
    return np.asarray(
        scipy.special.log_softmax(np.tensordot(weights, parts, 1) + np.log(class_weights or 1.0), 1)
    )


def fit_weights(parts: Sequence[Logits], labels: Integers) -> list[float]:
    """The weights under which `labels` are likeliest. They also calibrate the probabilities."""

    def loss(weights: list[float]) -> float:
        likelihood = blend(parts, weights)[np.arange(len(labels)), labels].sum()
        return float(_PULL_TO_DEFAULT * np.square(np.subtract(weights, DEFAULT_WEIGHTS)).sum() - likelihood)

    return list(map(float, scipy.optimize.minimize(loss, DEFAULT_WEIGHTS, bounds=[(0, None)] * 2).x))
