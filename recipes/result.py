"""What reproduce records for one row and seed. docs/formats.md describes it."""

import base64
import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advtext.errors import UserError
from advtext.files import read_record, write_record
from advtext.recipes.plan import Flags


def pack(wrong: NDArray[np.bool_]) -> str:
    return base64.b64encode(np.packbits(wrong).tobytes()).decode()


@dataclasses.dataclass(frozen=True)
class Result:
    dataset: str
    scale: str
    row: str
    seed: int
    error_percent: float
    examples: int
    documents: dict[str, int]  # By split.
    corpus: str
    searched: Flags
    settings: Flags
    seconds: float
    pretraining_seconds: float
    machine: dict[str, Any]
    trials: list[dict[str, Any]]
    curve: list[dict[str, float]]
    neighbours: dict[str, Any]
    wrong: str  # One bit for each test document, for paired tests.
    general: dict[str, Any] = dataclasses.field(default_factory=dict)  # Any general-domain pretraining.

    @classmethod
    def load(cls, path: Path) -> "Result":
        try:
            return cls(**read_record(path))
        except TypeError:
            raise UserError(f"{path} is not a result that reproduce wrote.") from None

    def save(self, path: Path) -> None:
        path.parent.mkdir(exist_ok=True)
        write_record(path, dataclasses.asdict(self))

    def mistakes(self) -> NDArray[np.bool_]:
        return np.unpackbits(np.frombuffer(base64.b64decode(self.wrong), np.uint8), count=self.examples) > 0
