"""How fast each weight moves at each step: the rate's schedule, each layer's share of it, and freezing."""

import math
from collections.abc import Collection

import tensorflow as tf

from advtext.settings import TrainingSettings

_RISING_SHARE, _RATIO = 0.1, 32  # Howard & Ruder's cut_frac and ratio.

Span = tuple[float, float]  # The first step, and one past the last.


def learning_rate(settings: TrainingSettings, step: tf.Tensor) -> tf.Tensor:
    """At `step`, a float64 from 0. Past the end of a schedule it stays at its lowest."""
    if settings.schedule == "exponential":
        return settings.learning_rate * settings.learning_rate_decay_factor**step
    length = settings.schedule_steps
    if settings.schedule == "cosine":
        height = (1 + tf.cos(math.pi * tf.minimum(step / length, 1))) / 2
    else:
        peak = max(int(_RISING_SHARE * length), 1)
        height = tf.maximum(tf.minimum(step / peak, 1 - (step - peak) / max(length - peak, 1)), 0)
    return settings.learning_rate * (1 + height * (_RATIO - 1)) / _RATIO


def layers_above(names: Collection[str]) -> dict[str, int]:
    """For each weight. The head or softmax has none above it, then come the LSTMs, then the embedding."""
    depths = {name: int(name.split("/")[2]) for name in names if name.startswith("lstm/")}
    lstms = len(set(depths.values()))
    is_softmax = "softmax/bias" in names and "softmax/kernel" not in names
    depths |= {name: -1 for name in names if name.startswith(("embedding", "characters/")) and not is_softmax}
    return {name: lstms - depths.get(name, lstms) for name in names}


def moving_spans(settings: TrainingSettings, above: int, layers: int) -> list[Span]:
    """The steps in which a layer moves, with `above` of all `layers` above it."""
    stage = settings.unfreeze_steps
    if settings.unfreezing == "gradual":
        return [(above * stage, math.inf)]
    if settings.unfreezing == "chain_thaw":  # Felbo et al. (2017): the top, each other from the bottom, all.
        turn = -above % layers
        return [(turn * stage, (turn + 1) * stage), (layers * stage, math.inf)]
    return [] if settings.unfreezing == "top" and above else [(0, math.inf)]
