"""What a reader yields."""

import enum
from typing import NamedTuple


class Split(enum.IntEnum):
    """Corpora store these numbers."""

    TRAIN = 0
    VALID = 1
    TEST = 2
    UNLABELED = 3


class Document(NamedTuple):
    text: str
    split: Split
    label: str | None
