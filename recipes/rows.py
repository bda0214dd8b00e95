"""What a table is made of: rows, the language models under them, and their settings at one scale."""

import abc
import dataclasses
from typing import NamedTuple

from advtext.recipes.plan import Flags

EPSILON, KEEP = "perturb_norm_length", "keep_prob_emb"


class Row(NamedTuple):
    title: str
    flags: Flags
    tunes: str = ""  # The setting that it searches on validation data.
    follows: str = ""  # The row whose searched settings it takes over.
    model: str = "lm"  # Rows with the same model share its pretraining.
    pretrained: bool = True
    partner: str = ""  # The row whose predictions it averages its own with.


class Stage(NamedTuple):
    """A run of pretrain_lm, which starts from the stage before it."""

    name: str
    flags: Flags
    general: bool = False  # On general-domain text, once for all seeds and data sets.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe(abc.ABC):
    text: Flags  # For gen_vocab.
    keep_probs: tuple[float, ...]
    epsilons: tuple[float, ...]
    test_examples: int = 0  # 0 scores all.

    @abc.abstractmethod
    def stages(self, row: Row) -> list[Stage]: ...

    @abc.abstractmethod
    def classifier_of(self, row: Row) -> Flags: ...

    def candidates(self, row: Row) -> list[Flags]:
        if not row.tunes:
            return [{}]
        # Noise is nearly orthogonal to the gradient, so it needs a far larger norm to have any effect.
        factor = 10 if row.flags.get("adv_training_method") in ("rp", "vrp") else 1
        values = self.keep_probs if row.tunes == KEEP else [factor * each for each in self.epsilons]
        return [{row.tunes: value} for value in values]
