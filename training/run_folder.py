"""A run's folder: its settings, vocabulary, class names and checkpoint. docs/formats.md describes it."""

import contextlib
import dataclasses
import json
import shutil
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advtext.data.corpus import Corpus
from advtext.data.vocabulary import COUNTS_FILE, WORDS_FILE, Vocabulary
from advtext.errors import UserError
from advtext.files import read_record, replacing, write_record
from advtext.settings import ClassifierSettings, Tokenization

Arrays = dict[str, NDArray[np.float32]]

PRETRAIN, CLASSIFY = "pretrain_lm", "train_classifier"
_RECORD, _CHECKPOINT, _PROGRESS, _NGRAMS = "run.json", "checkpoint.npz", "progress.json", "ngrams.npz"
_TOKENIZATION, _BEST, _PARTNER = "vocab.json", "best", "ensemble"
# The record comes last, as it marks a folder as a model.
MODEL_FILES = (_CHECKPOINT, WORDS_FILE, _PROGRESS, _NGRAMS, COUNTS_FILE, _TOKENIZATION, _RECORD)


@dataclasses.dataclass
class Progress:
    step: int = 0  # Updates made.
    seconds: float = 0.0
    validations: list[dict[str, float]] = dataclasses.field(default_factory=list)
    blend: list[float] | None = None  # The weights of the LSTM and the n-grams, from the last validation.
    class_weights: list[float] | None = None


def rank(validation: Mapping[str, float]) -> tuple[float, float]:
    """Orders classifiers. The error comes first, as adversarial training makes the loss pessimistic."""
    return validation["error_percent"], validation["loss"]


@dataclasses.dataclass(frozen=True)
class Description:
    """What makes two runs the same run."""

    stage: str
    settings: dict[str, Any]
    classes: list[str]
    vocabulary: str
    corpus: str
    pretrained: str | None


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._record = path / _RECORD
        self._checkpoint = path / _CHECKPOINT
        self.vectors_file = path / "word_vectors.txt"

    @classmethod
    def trained(cls, name: str, flag: str) -> "RunFolder":
        """The folder that `flag` names, which must hold a checkpoint."""
        run = cls(Path(name))
        if not run.path.is_dir():
            raise UserError(f"--{flag}: there is no folder {name}.")
        if not run.has_checkpoint():
            raise UserError(f"--{flag}: {name} holds no checkpoint of advtext (run.json and checkpoint.npz).")
        return run

    @classmethod
    def classifier(cls, name: str, flag: str) -> "RunFolder":
        run = cls.trained(name, flag)
        if run.description().stage != CLASSIFY:
            raise UserError(f"--{flag}: {name} holds a language model, not a classifier.")
        return run

    def best(self) -> "RunFolder":
        """Where --keep_best copies to."""
        return RunFolder(self.path / _BEST)

    def partner(self) -> "RunFolder":
        """Where --ensemble_dir is copied to."""
        return RunFolder(self.path / _PARTNER)

    def has_checkpoint(self) -> bool:
        return self._record.exists() and self._checkpoint.exists()

    def description(self) -> Description:
        try:
            return Description(**read_record(self._record))
        except TypeError:
            raise UserError(f"{self._record} is damaged.") from None

    def vocabulary(self) -> Vocabulary:
        vocabulary = Vocabulary.load(self.path / WORDS_FILE)
        if vocabulary.digest != self.description().vocabulary:
            raise UserError(f"The vocabulary in {self.path} has changed since the model was trained.")
        return vocabulary

    def tokenization(self) -> Tokenization:
        return Tokenization(**Tokenization.recorded(self.source()))

    def source(self) -> dict[str, Any]:
        """The settings of gen_data for the corpus that it was trained on."""
        return dict(read_record(self.path / _TOKENIZATION)["settings"])

    def check_vocabulary(self, corpus: Corpus, other_way: str = "") -> None:
        if self.description().vocabulary != corpus.vocabulary.digest:
            raise UserError(
                f"The vocabulary in {corpus.folder} does not belong to the checkpoint in {self.path}. "
                "To encode text for it, run gen_data with a new --output_dir and "
                f"--vocab_file={self.path / WORDS_FILE}.{other_way}"
            )

    def check_is_free(self, flag: str, *other_names: str) -> None:
        for path in (self.path / name for name in (*MODEL_FILES, *other_names)):
            if path.exists():
                raise UserError(f"--{flag}: {path} would be overwritten. Choose another folder.")

    def check_can_hold(self, new: Description, corpus: Corpus) -> None:
        """Refuses to overwrite anything but an earlier part of the same run."""
        if not self._record.exists():
            self.check_is_free("train_dir", self.vectors_file.name, _BEST, _PARTNER)
        if not self.has_checkpoint():
            return
        old = self.description()
        earlier = ClassifierSettings.recorded(old.settings) | old.settings
        differences = [
            f"--{name}={earlier[name]}, not {value}"
            for name, value in new.settings.items()
            if earlier.get(name, value) != value
        ]
        if old.stage != new.stage:
            differences = [f"{old.stage}, not {new.stage}"]
        elif (old.corpus, old.vocabulary) != (new.corpus, new.vocabulary):
            differences = [f"another corpus or vocabulary than that in {corpus.folder}"]
        elif old.pretrained != new.pretrained:
            differences = [
                "another, or a changed, --pretrained_model_dir, --teacher_dir, --ensemble_dir "
                "or --word_vectors_file"
            ]
        if differences:
            raise UserError(
                f"{self.path} holds a run made with {'; '.join(differences)}. "
                "Repeat its command to resume it, or choose another --train_dir."
            )

    def create(
        self,
        description: Description,
        vocabulary: Vocabulary,
        source: Mapping[str, Any],
        partner: "RunFolder | None" = None,
    ) -> None:
        for stale in (self.partner(), self.best().partner()):  # Of a run that never saved a step.
            if self._record.exists() and stale.path.exists():
                shutil.rmtree(stale.path)
        write_record(self._record, dataclasses.asdict(description))
        vocabulary.save(self.path)
        # Tells gen_data how to split new text for this vocabulary.
        write_record(self.path / _TOKENIZATION, {"vocabulary": description.vocabulary, "settings": source})
        if partner:
            partner.copy_model(self.partner().path)

    def save(self, variables: Mapping[str, Any], progress: Progress) -> None:
        with replacing(self._checkpoint) as file:
            np.savez(file, allow_pickle=False, progress=json.dumps(dataclasses.asdict(progress)), **variables)
        write_record(self.path / _PROGRESS, dataclasses.asdict(progress))

    def save_ngrams(self, arrays: Mapping[str, Any]) -> None:
        with replacing(self.path / _NGRAMS) as file:
            np.savez(file, allow_pickle=False, **arrays)

    def ngrams(self) -> dict[str, Any] | None:
        if not self.description().settings.get("ngram_order"):
            return None
        with self._arrays(_NGRAMS) as arrays:
            return {name: arrays[name] for name in ("order", "buckets", "weights", "bias")}

    def copy_model(self, folder: Path, names: Iterable[str] = MODEL_FILES) -> None:
        folder.mkdir(exist_ok=True)
        if self.partner().has_checkpoint() and not RunFolder(folder).partner().has_checkpoint():
            self.partner().copy_model(folder / _PARTNER)
        for path in filter(Path.exists, (self.path / name for name in names)):
            with path.open("rb") as source, replacing(folder / path.name) as target:
                shutil.copyfileobj(source, target)

    def keep_as_best(self, variables: Mapping[str, Any], progress: Progress) -> None:
        best = self.best()
        best.path.mkdir(exist_ok=True)
        best.save({name: each for name, each in variables.items() if not name.startswith("adam")}, progress)
        self.copy_model(best.path, (name for name in MODEL_FILES if name not in (_CHECKPOINT, _PROGRESS)))

    def progress(self) -> Progress:
        if not self.has_checkpoint():
            return Progress()
        with self._arrays() as arrays:
            return Progress(**json.loads(str(arrays["progress"])))

    def weights(self) -> Arrays:
        """The raw ones, not their averages."""
        with self._arrays() as arrays:
            return {name.partition("/")[2]: arrays[name] for name in arrays if name.startswith("weights/")}

    def assign(self, variables: Mapping[str, Any], arrays: Arrays) -> None:
        """From `arrays` that came out of this run."""
        with self._arrays():
            for name, variable in variables.items():
                variable.assign(arrays[name])

    def restore(self, variables: Mapping[str, Any], prefix: str = "") -> Progress:
        """Assigns to each variable the array called `prefix` + its name."""
        with self._arrays() as arrays:
            for name, variable in variables.items():
                variable.assign(arrays[prefix + name])
            return Progress(**json.loads(str(arrays["progress"])))

    @contextlib.contextmanager
    def _arrays(self, name: str = _CHECKPOINT) -> Iterator[Any]:
        try:
            with (self.path / name).open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                yield arrays
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError):
            raise UserError(f"{self.path / name} is damaged, or does not match {self._record}.") from None
