"""A run's folder: its settings, vocabulary, class names and checkpoint. docs/formats.md describes it."""

import contextlib
import dataclasses
import json
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from advtext.data.corpus import Corpus
from advtext.data.vocabulary import COUNTS_FILE, WORDS_FILE, Vocabulary
from advtext.errors import UserError
from advtext.files import read_record, replacing, write_record
from advtext.settings import ClassifierSettings, Tokenization

PRETRAIN, CLASSIFY = "pretrain_lm", "train_classifier"
_RECORD, _CHECKPOINT, _PROGRESS, _NGRAMS = "run.json", "checkpoint.npz", "progress.json", "ngrams.npz"
_TOKENIZATION = "vocab.json"
# The record comes last, as it marks a folder as a model.
MODEL_FILES = (_CHECKPOINT, WORDS_FILE, _PROGRESS, _NGRAMS, COUNTS_FILE, _TOKENIZATION, _RECORD)


@dataclasses.dataclass
class Progress:
    step: int = 0  # Updates made.
    seconds: float = 0.0
    validations: list[dict[str, float]] = dataclasses.field(default_factory=list)
    blend: list[float] | None = None  # The weights of the LSTM and the n-grams, from the last validation.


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

    def tokenization(self) -> dict[str, Any]:
        return Tokenization.recorded(read_record(self.path / _TOKENIZATION)["settings"])

    def check_vocabulary(self, corpus: Corpus) -> None:
        if self.description().vocabulary != corpus.vocabulary.digest:
            raise UserError(
                f"The vocabulary in {corpus.folder} does not belong to the checkpoint in {self.path}. "
                "To encode text for it, run gen_data with a new --output_dir and "
                f"--vocab_file={self.path / WORDS_FILE}."
            )

    def check_can_hold(self, new: Description, corpus: Corpus) -> None:
        """Refuses to overwrite anything but an earlier part of the same run."""
        if not self._record.exists():
            for path in (*(self.path / name for name in MODEL_FILES), self.vectors_file):
                if path.exists():
                    raise UserError(f"--train_dir: {path} would be overwritten. Choose another folder.")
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
                "another, or a changed, --pretrained_model_dir, --teacher_dir or --word_vectors_file"
            ]
        if differences:
            raise UserError(
                f"{self.path} holds a run made with {'; '.join(differences)}. "
                "Repeat its command to resume it, or choose another --train_dir."
            )

    def create(self, description: Description, corpus: Corpus) -> None:
        write_record(self._record, dataclasses.asdict(description))
        corpus.vocabulary.save(self.path)
        # Tells gen_data how to split new text for this vocabulary.
        write_record(
            self.path / _TOKENIZATION, {"vocabulary": description.vocabulary, "settings": corpus.source}
        )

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

    def copy_model(self, folder: Path) -> None:
        for path in filter(Path.exists, (self.path / name for name in MODEL_FILES)):
            with path.open("rb") as source, replacing(folder / path.name) as target:
                shutil.copyfileobj(source, target)

    def progress(self) -> Progress:
        if not self.has_checkpoint():
            return Progress()
        with self._arrays() as arrays:
            return Progress(**json.loads(str(arrays["progress"])))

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
