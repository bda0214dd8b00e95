"""Chooses sizes and steps for a corpus, a time and this machine.

The costs here are estimates, which shape the schedules. The clock keeps the budget: a round ends when its
time is up.
"""

import dataclasses
import math
import time

import numpy as np
import threadpoolctl

from advtext.data.corpus import Corpus
from advtext.data.documents import Split
from advtext.recipes.plan import Flags
from advtext.settings import FitSettings
from advtext.training.runtime import cores

VOCABULARY = {"tokenizer": "general", "doc_count_threshold": 0, "max_vocab_size": 30_000}

_WIDTHS = (32, 64, 96, 128, 192, 256)
_DEFAULT_WIDTH, _MAX_DEFAULT_MINUTES = 128, 20
_MAX_WINDOW = 800
_VECTOR_SHARE, _MAX_VECTOR_EPOCHS = 0.08, 20
_MAX_NGRAM_SHARE = 0.25
_MAX_TEACHER_EXAMPLES = 100_000
_FEWEST_STEPS = 300
# Epochs over the labels and over a teacher's labels: those that a width must allow, and the most that help.
_EPOCHS, _MAX_EPOCHS = 5, 8
_STUDENT_EPOCHS, _MAX_STUDENT_EPOCHS = 2.5, 4

# Seconds, on cores that each multiply matrices at this many GFLOP/s.
_REFERENCE_RATE = 123.0
_OPENING_A_ROUND, _OPENING_A_SCORER = 9.0, 1.0
_WORD2VEC_TOKEN = 0.8e-6
_NGRAM_TOKEN, _NGRAM_TOKEN_AND_CLASS = 0.15e-6, 0.25e-6
_UPDATE_WORD = 0.3e-6
_TRAINING_TOKEN_AND_UNIT = 0.2e-6
_SCORING_TOKEN_AND_UNIT = 0.028e-6


@dataclasses.dataclass(frozen=True)
class Choice:
    minutes: float
    closing_seconds: float
    rounds: list[Flags]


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
    cores: int

    @property
    def batch_size(self) -> int:
        return 64 if self.labelled >= 5000 else 32

    def _per_document(self, width: int, cost: float) -> float:
        units = width * (0.8 + width / 640)  # The product with the state takes over in wide models.
        return self.slowness * self.mean_length * units * cost / (1.9 if self.cores > 1 else 1)

    def step_seconds(self, width: int, batch_size: int) -> float:
        update = self.slowness * self.words * _UPDATE_WORD
        return batch_size * self._per_document(width, _TRAINING_TOKEN_AND_UNIT) + update + 0.003

    def scoring_seconds(self, documents: int, width: int) -> float:
        ngrams = self.slowness * self.mean_length * _NGRAM_TOKEN
        return self.slowness * _OPENING_A_SCORER + documents * (
            self._per_document(width, _SCORING_TOKEN_AND_UNIT) + ngrams
        )

    def ngram_seconds(self, documents: int) -> float:
        models = 1 if self.classes == 2 else self.classes
        return self.slowness * documents * self.mean_length * (_NGRAM_TOKEN + models * _NGRAM_TOKEN_AND_CLASS)

    def vector_epoch_seconds(self) -> float:
        return self.slowness * (self.labelled + self.unlabelled) * self.mean_length * _WORD2VEC_TOKEN

    def seconds_wanted(self, width: int) -> float:
        """To train a model of this width well."""
        documents = max(
            _EPOCHS * self.labelled, _STUDENT_EPOCHS * min(self.unlabelled, _MAX_TEACHER_EXAMPLES)
        )
        return max(documents / self.batch_size, _FEWEST_STEPS) * self.step_seconds(width, self.batch_size)


def choose(corpus: Corpus, settings: FitSettings, seconds_spent: float) -> Choice:
    text = corpus.documents(Split.TRAIN, Split.UNLABELED)
    labelled = len(corpus.documents(Split.TRAIN))
    job = Job(
        labelled=labelled,
        unlabelled=len(text) - labelled,
        scored=len(corpus.documents(Split.TEST) or corpus.documents(Split.VALID)),
        classes=len(corpus.classes),
        words=len(corpus.vocabulary),
        mean_length=float(text.lengths.mean()),
        window=int(np.clip(np.quantile(text.lengths, 0.97), 100, _MAX_WINDOW)),
        slowness=_REFERENCE_RATE / _product_rate(),
        cores=cores(),
    )
    return choose_for(job, settings, seconds_spent)


def choose_for(job: Job, settings: FitSettings, seconds_spent: float) -> Choice:
    """A round on the labels, then one on its predictions for the unlabelled text if time is left."""
    opening = job.slowness * _OPENING_A_ROUND
    enough = seconds_spent + opening + 1.25 * job.seconds_wanted(_DEFAULT_WIDTH)
    minutes = settings.minutes or min(math.ceil(enough / 60), _MAX_DEFAULT_MINUTES)
    left = 60 * minutes - seconds_spent

    epochs = min(_VECTOR_SHARE * 60 * minutes / job.vector_epoch_seconds(), _MAX_VECTOR_EPOCHS)
    epochs = 0 if settings.word_vectors_file else round(epochs) or max(round(epochs, 3), 0.001)
    has_ngrams = job.ngram_seconds(job.labelled) < _MAX_NGRAM_SHARE * left
    opening_first = (
        opening + epochs * job.vector_epoch_seconds() + has_ngrams * job.ngram_seconds(job.labelled)
    )
    width = max(
        (
            each
            for each in _WIDTHS
            if job.seconds_wanted(each) + job.scoring_seconds(job.scored, each) <= left - opening_first
        ),
        default=_WIDTHS[0],
    )
    closing = job.scoring_seconds(job.scored, width) + 3
    left -= closing

    shared: Flags = {
        "seed": settings.seed,
        "bidir_lstm": True,
        "rnn_cell_size": width,
        "pooling": "max",
        "cl_num_layers": 0,
        "num_timesteps": job.window,
        "adv_training_method": "at",
        "keep_prob_emb": 0.85,
        "embedding_rate_factor": 0.5,
        "ngram_order": 3 * has_ngrams,
    }
    epsilon = 0.9 * job.mean_length**0.25

    def schedule(documents: float, batch_size: int, opening: float, seconds: float) -> Flags:
        """For a round that gets through `documents`, or as many as `seconds` allow."""
        step_seconds = job.step_seconds(width, batch_size)
        most = max(round(documents / batch_size), _FEWEST_STEPS)
        steps = max(min(most, round((seconds - opening) / step_seconds)), 20)
        return {
            "batch_size": batch_size,
            "learning_rate": round(0.007 * math.sqrt(batch_size / 64 * min(128 / width, 1)), 5),
            "learning_rate_decay_factor": round(0.12 ** (1 / steps), 7),
            "perturb_warmup_steps": steps // 2,
            "validate_steps": math.ceil(steps / 3),
            "max_steps": min(most, 2 * steps),  # By then the rate is too low to matter.
            "max_minutes": max(min(opening + steps * step_seconds, seconds), 1) / 60,
        }

    first = shared | schedule(_MAX_EPOCHS * job.labelled, job.batch_size, opening_first, left)
    first["perturb_norm_length"] = round(epsilon, 2)
    first |= {"word_vector_epochs": epochs, "embedding_dims": 128} if epochs else {}
    left -= 60 * first["max_minutes"]

    # A student gets at least one epoch, and is only worth its time with more text than the labels have.
    each = job.step_seconds(width, 64) / 64 + has_ngrams * job.ngram_seconds(1)
    each += job.scoring_seconds(1, width) - job.scoring_seconds(0, width)
    taught = min(int((left - opening) / each) - job.labelled, job.unlabelled, _MAX_TEACHER_EXAMPLES)
    if taught < job.labelled / 2:
        return Choice(minutes, closing, [first])
    documents = job.labelled + taught
    opening += job.scoring_seconds(taught, width) + has_ngrams * job.ngram_seconds(documents)
    student = shared | schedule(_MAX_STUDENT_EPOCHS * documents, 64, opening, left)
    # A teacher's labels are smooth already. With the first round's epsilon the student would underfit them.
    student |= {"perturb_norm_length": round(epsilon / 2, 2), "teacher_examples": taught}
    return Choice(minutes, closing, [first, student])


def _product_rate() -> float:
    """GFLOP/s on one core."""
    matrix, times = np.ones((512, 512), np.float32), []
    with threadpoolctl.threadpool_limits(1):
        for _ in range(50):
            started = time.perf_counter()
            matrix @ matrix
            times.append(time.perf_counter() - started)
    return 2 * 512**3 / float(np.mean(times[5:])) / 1e9
