"""What each part of a fit costs, for a corpus and this machine.

These are estimates, which shape the schedules. The clock keeps the budget: a round ends when its time is up.
"""

import dataclasses

import numpy as np

from advtext.data.corpus import Corpus
from advtext.data.documents import Split
from advtext.recipes import speed

_MAX_WINDOW = 800

# Seconds, on a machine with these rates.
_REFERENCE_PRODUCT_RATE, _REFERENCE_LSTM_RATE = 123.0, 350_000.0
_OPENING_A_ROUND, _OPENING_A_SCORER = 9.0, 1.0
_WORD2VEC_TOKEN = 0.8e-6
_NGRAM_TOKEN, _NGRAM_TOKEN_AND_CLASS = 0.15e-6, 0.25e-6
_UPDATE_WORD = 0.3e-6
_TRAINING_TOKEN_AND_UNIT = 0.105e-6
_SCORING_TOKEN_AND_UNIT = 0.015e-6
# A document, as a share of one in adversarial training.
PRETRAINING_SHARE, VAT_SHARE = 0.6, 1.1


@dataclasses.dataclass(frozen=True)
class Job:
    labelled: int
    unlabelled: int
    scored: int
    classes: int
    words: int
    mean_length: float
    window: int
    slowness: float  # Of one core, against the reference.
    lstm_slowness: float

    @classmethod
    def of(cls, corpus: Corpus) -> "Job":
        text = corpus.documents(Split.TRAIN, Split.UNLABELED)
        labelled = len(corpus.documents(Split.TRAIN))
        return cls(
            labelled=labelled,
            unlabelled=len(text) - labelled,
            scored=len(corpus.documents(Split.TEST) or corpus.documents(Split.VALID)),
            classes=len(corpus.classes),
            words=len(corpus.vocabulary),
            mean_length=float(text.lengths.mean()),
            window=int(np.clip(np.quantile(text.lengths, 0.97), 100, _MAX_WINDOW)),
            slowness=_REFERENCE_PRODUCT_RATE / speed.product_rate(),
            lstm_slowness=_REFERENCE_LSTM_RATE / speed.lstm_rate(_batch_size(labelled)),
        )

    @property
    def documents(self) -> int:
        return self.labelled + self.unlabelled

    @property
    def batch_size(self) -> int:
        return _batch_size(self.labelled)

    @property
    def opening_seconds(self) -> float:
        return self.slowness * _OPENING_A_ROUND

    def _per_document(self, width: int, cost: float) -> float:
        units = width * (0.8 + width / 640)  # The product with the state takes over in wide models.
        return self.lstm_slowness * self.mean_length * units * cost

    def step_seconds(self, width: int, documents: float) -> float:
        """Of adversarial training."""
        update = self.slowness * self.words * _UPDATE_WORD
        return documents * self._per_document(width, _TRAINING_TOKEN_AND_UNIT) + update + 0.003

    def scoring_seconds(self, documents: int, width: int) -> float:
        ngrams = self.slowness * self.mean_length * _NGRAM_TOKEN
        return self.slowness * _OPENING_A_SCORER + documents * (
            self._per_document(width, _SCORING_TOKEN_AND_UNIT) + ngrams
        )

    def ngram_seconds(self, documents: int) -> float:
        models = 1 if self.classes == 2 else self.classes
        return self.slowness * documents * self.mean_length * (_NGRAM_TOKEN + models * _NGRAM_TOKEN_AND_CLASS)

    def vector_epoch_seconds(self) -> float:
        return self.slowness * self.documents * self.mean_length * _WORD2VEC_TOKEN


def _batch_size(labelled: int) -> int:
    return 64 if labelled >= 5000 else 32
