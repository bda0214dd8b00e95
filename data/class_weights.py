"""How much a mistake on each class costs."""

import math

import numpy as np

from advtext.data.corpus import Corpus
from advtext.data.documents import Split
from advtext.data.inputs import class_key
from advtext.errors import UserError


def parse_class_weights(given: str, corpus: Corpus) -> list[float] | None:
    """From "balanced", or from pairs like "spam:5,other:0.5". A class that is not named has weight 1."""
    if not given:
        return None
    if given == "balanced":
        counts = np.bincount(corpus.documents(Split.TRAIN).labels, minlength=len(corpus.classes))
        return [float(weight) for weight in counts.mean() / np.maximum(counts, 1)]
    weights = dict.fromkeys(map(class_key, corpus.classes), 1.0)
    for name, _, number in (pair.rpartition(":") for pair in given.split(",")):
        if class_key(name) not in weights:
            raise UserError(
                f"--class_weights must be balanced, or CLASS:WEIGHT pairs. There is no class {name!r}."
            )
        if not number.strip().replace(".", "", 1).isdecimal() or not 0 < float(number) < math.inf:
            raise UserError(
                f"--class_weights: the weight of {name!r} must be a number above 0, not {number!r}."
            )
        weights[class_key(name)] = float(number)
    return list(weights.values())
