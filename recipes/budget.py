"""The recipe of fit: which rounds to train, and at what size, for a job and a time."""

import dataclasses
import math

from advtext.data.corpus import Corpus
from advtext.recipes.costs import PRETRAINING_SHARE, VAT_SHARE, Job
from advtext.recipes.plan import PRETRAINS, Flags
from advtext.settings import FitSettings

VOCABULARY = {
    "tokenizer": "general",
    "doc_count_threshold": 0,
    "max_vocab_size": 30_000,
    "pool_rare_numbers": True,
}

_WIDTHS = (32, 64, 96, 128, 192, 256)
_DEFAULT_WIDTH, _MAX_DEFAULT_MINUTES = 128, 20
_VECTOR_SHARE, _MAX_VECTOR_EPOCHS = 0.08, 20
_TOKENS_FOR_GOOD_VECTORS = 100_000
_MAX_NGRAM_SHARE = 0.25
_MAX_TEACHER_EXAMPLES = 100_000
_FEWEST_STEPS = 300
# Epochs over the labels and over a teacher's labels: those that a width must allow, and the most that help.
_EPOCHS, _MAX_EPOCHS = 5, 8
_STUDENT_EPOCHS, _MAX_STUDENT_EPOCHS = 2.5, 4
_HURRIED_SHARE = 0.5  # Up to the default width, width is worth more than the rest of those epochs.

# With much unlabelled text and enough time, a language model comes first, and VAT joins AT.
_MIN_UNLABELLED_TOKENS = 2_000_000
_LANGUAGE_MODEL_SHARE, _VAT_ROUND_SHARE = 0.28, 0.4
_FEWEST_PRETRAINING_STEPS, _MAX_PRETRAINING_EPOCHS = 1600, 10
_FEWEST_VAT_STEPS, _MAX_VAT_EPOCHS = 800, 10


@dataclasses.dataclass(frozen=True)
class Choice:
    minutes: float
    closing_seconds: float
    rounds: list[Flags]


def choose(corpus: Corpus, settings: FitSettings, seconds_spent: float) -> Choice:
    return choose_for(Job.of(corpus), settings, seconds_spent)


def choose_for(job: Job, settings: FitSettings, seconds_spent: float) -> Choice:
    """A classifier of the labels, then one of its predictions for the unlabelled text if time is left."""
    enough = seconds_spent + job.opening_seconds + 1.25 * _seconds_wanted(job, _DEFAULT_WIDTH)
    minutes = settings.minutes or min(math.ceil(enough / 60), _MAX_DEFAULT_MINUTES)
    left = 60 * minutes - seconds_spent
    pretrained_width = _width_to_pretrain(job, left)

    vector_seconds = _VECTOR_SHARE * 60 * minutes / (2 if pretrained_width else 1)
    epochs = min(vector_seconds / job.vector_epoch_seconds(), _MAX_VECTOR_EPOCHS)
    epochs = 0 if settings.word_vectors_file else round(epochs) or max(round(epochs, 3), 0.001)
    vector_seconds = epochs * job.vector_epoch_seconds()
    has_ngrams = job.ngram_seconds(job.labelled) < _MAX_NGRAM_SHARE * left
    opening = job.opening_seconds + has_ngrams * job.ngram_seconds(job.labelled)
    affordable = (
        each
        for each in _WIDTHS
        if _seconds_wanted(job, each, _HURRIED_SHARE if each <= _DEFAULT_WIDTH else 1)
        + job.scoring_seconds(job.scored, each)
        <= left - opening - vector_seconds
    )
    width = pretrained_width or max(affordable, default=_WIDTHS[0])
    closing = job.scoring_seconds(job.scored, width) + 3
    left -= closing

    planner = _Planner(job, width, has_ngrams, settings.seed)
    if pretrained_width:
        rounds = [
            planner.language_model(vector_seconds, _LANGUAGE_MODEL_SHARE * (left - vector_seconds)),
            planner.virtual_adversarial(opening, _VAT_ROUND_SHARE * (left - vector_seconds)),
        ]
    else:
        rounds = [planner.adversarial(opening + vector_seconds, left)]
    rounds[0] |= {"word_vector_epochs": epochs, "embedding_dims": 128} if epochs else {}
    student = planner.student(left - 60 * sum(flags["max_minutes"] for flags in rounds))
    return Choice(minutes, closing, [*rounds, student] if student else rounds)


def _seconds_wanted(job: Job, width: int, share: float = 1) -> float:
    """To train a model of this width from word vectors, for this share of the epochs that it needs."""
    documents = max(_EPOCHS * job.labelled, _STUDENT_EPOCHS * min(job.unlabelled, _MAX_TEACHER_EXAMPLES))
    return max(share * documents / job.batch_size, _FEWEST_STEPS) * job.step_seconds(width, job.batch_size)


def _width_to_pretrain(job: Job, seconds: float) -> int:
    """The widest model that has time for a language model and for VAT, or 0."""
    if job.unlabelled < max(job.labelled, _MIN_UNLABELLED_TOKENS / job.mean_length):
        return 0
    vat_steps = max(_EPOCHS * job.labelled / job.batch_size, _FEWEST_VAT_STEPS)

    def seconds_wanted(width: int) -> float:
        return max(
            _FEWEST_PRETRAINING_STEPS
            * job.step_seconds(width, 64 * PRETRAINING_SHARE)
            / _LANGUAGE_MODEL_SHARE,
            vat_steps * job.step_seconds(width, job.batch_size + 64 * VAT_SHARE) / _VAT_ROUND_SHARE,
        )

    # A wider model must also have more steps, or it ends up no better.
    fitting = [each for each in _WIDTHS if seconds_wanted(each) * max(each / _DEFAULT_WIDTH, 1) <= seconds]
    return max((each for each in fitting if each >= 96), default=0)


@dataclasses.dataclass(frozen=True)
class _Planner:
    job: Job
    width: int
    has_ngrams: bool
    seed: int

    def language_model(self, vector_seconds: float, seconds: float) -> Flags:
        most = max(_MAX_PRETRAINING_EPOCHS * self.job.documents / 64, _FEWEST_PRETRAINING_STEPS)
        opening = self.job.opening_seconds + vector_seconds
        flags = self._round(
            0.01, 64, 64 * PRETRAINING_SHARE, most, opening, seconds + vector_seconds, overrun=1
        )
        del flags["perturb_warmup_steps"]
        flags |= {"validate_steps": flags["max_steps"], "validation_examples": 32}
        return flags | {PRETRAINS: True, "num_candidate_samples": 128, "keep_prob_emb": 1.0}

    def adversarial(self, opening: float, seconds: float) -> Flags:
        rows = self.job.batch_size
        flags = self._round(0.007, rows, rows, _MAX_EPOCHS * self.job.labelled / rows, opening, seconds)
        if self.job.documents * self.job.mean_length < _TOKENS_FOR_GOOD_VECTORS:
            flags["embedding_rate_factor"] = 2.0  # The labels have more to teach than such vectors hold.
        return flags | self._classifier("at", 1)

    def virtual_adversarial(self, opening: float, seconds: float) -> Flags:
        rows, most = self.job.batch_size, max(_MAX_VAT_EPOCHS * self.job.documents / 64, _FEWEST_VAT_STEPS)
        flags = self._round(0.005, rows, rows + 64 * VAT_SHARE, most, opening, seconds, overrun=1)
        flags["perturb_warmup_steps"] //= 2
        return flags | self._classifier("atvat", 1) | {"vat_batch_size": 64, "embedding_rate_factor": 0.3}

    def student(self, seconds: float) -> Flags | None:
        """It gets at least one epoch, and is only worth its time with more text than the labels have."""
        job, width = self.job, self.width
        each = job.step_seconds(width, 64) / 64 + self.has_ngrams * job.ngram_seconds(1)
        each += job.scoring_seconds(1, width) - job.scoring_seconds(0, width)
        affordable = int((seconds - job.opening_seconds) / each) - job.labelled
        if (taught := min(affordable, job.unlabelled, _MAX_TEACHER_EXAMPLES)) < job.labelled / 2:
            return None
        documents = job.labelled + taught
        opening = job.opening_seconds + job.scoring_seconds(taught, width)
        opening += self.has_ngrams * job.ngram_seconds(documents)
        flags = self._round(0.007, 64, 64, _MAX_STUDENT_EPOCHS * documents / 64, opening, seconds)
        # A teacher's labels are smooth already. With the teacher's epsilon the student would underfit them.
        return flags | self._classifier("at", 0.5) | {"teacher_examples": taught}

    def _classifier(self, method: str, epsilon_share: float) -> Flags:
        return {
            "pooling": "max",
            "cl_num_layers": 0,
            "adv_training_method": method,
            "perturb_norm_length": round(epsilon_share * 0.9 * self.job.mean_length**0.25, 2),
            "keep_prob_emb": 0.85,
            "ngram_order": 3 * self.has_ngrams,
        }

    def _round(
        self,
        rate: float,
        rows: int,
        work: float,
        most: float,
        opening: float,
        seconds: float,
        overrun: int = 2,
    ) -> Flags:
        """`most` steps, or as many as `seconds` allow. A step costs what `work` documents do in AT.

        With time to spare it goes on to `overrun` times that, by when the rate is too low to matter.
        """
        step_seconds, most = self.job.step_seconds(self.width, work), max(round(most), _FEWEST_STEPS)
        steps = max(min(most, round((seconds - opening) / step_seconds)), 20)
        return {
            "seed": self.seed,
            "bidir_lstm": True,
            "rnn_cell_size": self.width,
            "num_timesteps": self.job.window,
            "embedding_rate_factor": 0.5,
            "batch_size": rows,
            "learning_rate": round(rate * math.sqrt(rows / 64 * min(128 / self.width, 1)), 5),
            "learning_rate_decay_factor": round(0.12 ** (1 / steps), 7),
            "perturb_warmup_steps": steps // 2,
            "validate_steps": math.ceil(steps / 3),
            "max_steps": min(most, overrun * steps),
            "max_minutes": max(min(opening + steps * step_seconds, seconds), 1) / 60,
        }
