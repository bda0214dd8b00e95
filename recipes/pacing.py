"""Turns a run's length, given in epochs or in arithmetic, into steps on a corpus."""

import math

import numpy as np

from advtext.data.corpus import Corpus
from advtext.data.selection import labelled_documents, pretraining_documents
from advtext.recipes.estimate import step_operations
from advtext.recipes.plan import Flags
from advtext.settings import PretrainSettings, TrainingSettings

EPOCHS, OPERATIONS = "epochs", "operations"  # A recipe gives one of these, or --max_steps.
_FEWEST_STEPS, _STAGES = 20, 10


def paced(flags: Flags, kind: type[TrainingSettings], corpus: Corpus) -> Flags:
    """A stage of unfreezing is an epoch, or at most a tenth of the run. Epsilon rises for a quarter."""
    flags = dict(flags)
    epochs, operations = flags.pop(EPOCHS, 0), flags.pop(OPERATIONS, 0)
    if not epochs and not operations:
        return flags
    settings = kind(**flags)
    if isinstance(settings, PretrainSettings):  # A step sees one window of each document.
        lengths = pretraining_documents(settings, corpus).lengths
        documents = float(lengths.sum() / np.minimum(lengths, settings.num_timesteps).mean())
    else:
        documents = len(labelled_documents(settings, corpus))
    epoch = math.ceil(documents / settings.batch_size)
    steps = max(round(epochs * epoch or operations / step_operations(settings, corpus)), _FEWEST_STEPS)
    stage = min(epoch, steps // _STAGES)
    flags |= {"max_steps": steps, "validate_steps": steps // _STAGES}
    if settings.unfreezing != "none":
        flags["unfreeze_steps"] = stage
    if settings.schedule == "exponential" and settings.learning_rate_decay_factor < 1:
        flags["learning_rate_decay_factor"] = round(0.2 ** (1 / steps), 7)
    return flags | ({"perturb_warmup_steps": steps // 4} if "adv_training_method" in flags else {})
