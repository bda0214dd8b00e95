"""What a fit chose, and how far it has come: enough to resume it, or to repeat it exactly."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from advtext.errors import UserError
from advtext.files import read_record, write_record
from advtext.settings import ClassifierSettings, PretrainSettings, VocabularySettings

Flags = dict[str, Any]

PRETRAINS = "pretrains"  # Marks a round of pretrain_lm. The others are train_classifier's.
_NOT_DECISIVE = {"max_steps", "max_minutes", "validate_steps", "validation_examples", PRETRAINS}


@dataclasses.dataclass
class Plan:
    request: Flags
    vocabulary: Flags  # For gen_vocab.
    # A round that is done has the steps that it took, and no limit on its time.
    rounds: list[Flags] = dataclasses.field(default_factory=list)
    minutes: float = 0.0
    closing_seconds: float = 0.0  # Kept back to score and save the model.
    done: int = 0
    seconds: float = 0.0
    finished: bool = False

    @classmethod
    def load(cls, path: Path) -> "Plan":
        try:
            plan = cls(**read_record(path))
            for flags in (plan.vocabulary, *plan.rounds):
                kind = PretrainSettings if PRETRAINS in flags else ClassifierSettings
                known = (VocabularySettings if flags is plan.vocabulary else kind).recorded({})
                if not set(flags) <= {*known, *_NOT_DECISIVE}:
                    raise TypeError
        except TypeError:
            raise UserError(f"{path} is not a plan that fit wrote.") from None
        return plan

    @classmethod
    def to_repeat(cls, path: Path, given: Mapping[str, Any]) -> "Plan":
        plan = cls.load(path)
        if not plan.finished:
            raise UserError(f"--plan_file: {path} belongs to a fit that has not finished.")
        if fixed := {"minutes", "seed"} & set(given):
            raise UserError(f"--plan_file already fixes --{min(fixed)}. Leave it out.")
        if bool(plan.request["word_vectors_file"]) != bool(given.get("word_vectors_file")):
            raise UserError(f"--word_vectors_file must be given as it was for the fit in {path}.")
        return plan

    def save(self, path: Path) -> None:
        write_record(path, dataclasses.asdict(self))

    def allot_time(self) -> None:
        """Lets the next classifier use all the time that is left, or drops a student that would be halved."""
        if self.done == len(self.rounds) or "max_minutes" not in (flags := self.rounds[self.done]):
            return
        left = self.minutes - (self.seconds + self.closing_seconds) / 60
        if self.has_classifier() and left < flags["max_minutes"] / 2:
            del self.rounds[self.done :]
        elif PRETRAINS not in flags:
            flags["max_minutes"] = max(left, 0.01)

    def has_classifier(self) -> bool:
        return any(PRETRAINS not in flags for flags in self.rounds[: self.done])

    def finish_round(self, steps: int) -> None:
        self.rounds[self.done].pop("max_minutes", None)
        self.rounds[self.done]["max_steps"] = steps
        self.done += 1
