"""What a run starts from: a run's weights, word vectors, a teacher, a partner. It needs no TensorFlow."""

import dataclasses
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from advtext.data.class_weights import parse_class_weights
from advtext.data.corpus import Corpus
from advtext.data.documents import Split
from advtext.errors import UserError
from advtext.models import word_vectors
from advtext.setting_fields import resolve
from advtext.settings import (
    Architecture,
    ClassifierSettings,
    PretrainSettings,
    Tokenization,
    TrainingSettings,
)
from advtext.training.run_folder import PRETRAIN, RunFolder


@dataclasses.dataclass(frozen=True)
class Start:
    pretrained: RunFolder | None = None
    vectors: word_vectors.Vectors | None = None
    teacher: RunFolder | None = None
    class_weights: list[float] | None = None
    partner: RunFolder | None = None

    @classmethod
    def find(cls, settings: TrainingSettings, corpus: Corpus) -> "Start":
        pretrained, vectors = _find_pretrained(settings, corpus), None
        if settings.word_vectors_file:
            vectors = word_vectors.read(Path(settings.word_vectors_file), corpus.vocabulary)
            print(f"{settings.word_vectors_file} has {vectors.any(1).sum():,} of the {len(vectors):,} words.")
        if settings.elmo_cell_size:
            _check_can_be_mixed(settings, pretrained)
        if not isinstance(settings, ClassifierSettings):
            return cls(pretrained, vectors)
        teacher, partner = (
            _find_classifier(settings, flag, corpus) for flag in ("teacher_dir", "ensemble_dir")
        )
        if teacher and not len(corpus.documents(Split.UNLABELED)):
            raise UserError(f"--teacher_dir: {corpus.folder} has no unlabelled documents to label.")
        return cls(pretrained, vectors, teacher, parse_class_weights(settings.class_weights, corpus), partner)

    def sizes(self, kind: type[TrainingSettings], given: Mapping[str, Any]) -> dict[str, Any]:
        """The settings that it fixes, which the flags `given` must not contradict."""
        known: dict[str, Any] = {}
        if self.pretrained:
            known = Architecture.recorded(self.pretrained.description().settings)
            resolve(kind, given, known, f"the model in {self.pretrained.path}")
        if self.vectors is not None:
            known = {"embedding_dims": self.vectors.shape[1]}
            resolve(kind, given, known, "--word_vectors_file")
        return known

    def digest(self) -> str | None:
        parts = [
            f"{role}{run.description()} {run.progress().step}".encode()
            for role, run in (("", self.pretrained), ("teacher ", self.teacher), ("partner ", self.partner))
            if run
        ]
        parts += [] if self.vectors is None else [self.vectors.tobytes()]
        return hashlib.sha256(b"".join(parts)).hexdigest() if parts else None


def _find_pretrained(settings: TrainingSettings, corpus: Corpus) -> RunFolder | None:
    if not settings.pretrained_model_dir:
        return None
    run = RunFolder.trained(settings.pretrained_model_dir, "pretrained_model_dir")
    if run.description().settings.get("elmo_cell_size"):
        raise UserError(f"--pretrained_model_dir: {run.path} is an ELMo classifier. Give its language model.")
    if isinstance(settings, PretrainSettings) and run.description().stage != PRETRAIN:
        raise UserError(f"--pretrained_model_dir: {run.path} holds a classifier, not a language model.")
    if not settings.transfer_vocabulary:
        run.check_vocabulary(corpus, " Or give --transfer_vocabulary.")
        return run
    for name, value in run.tokenization().decisive().items():
        if Tokenization.recorded(corpus.source)[name] != value:
            raise UserError(f"--transfer_vocabulary: {run.path} needs a corpus made with --{name}={value}.")
    return run


def _find_classifier(settings: ClassifierSettings, flag: str, corpus: Corpus) -> RunFolder | None:
    if not getattr(settings, flag):
        return None
    run = RunFolder.classifier(getattr(settings, flag), flag)
    run.check_vocabulary(corpus)
    if run.description().classes != corpus.classes:
        raise UserError(f"--{flag}: {run.path} has other classes than {corpus.folder}.")
    return run


def _check_can_be_mixed(settings: TrainingSettings, pretrained: RunFolder | None) -> None:
    if isinstance(settings, ClassifierSettings) and pretrained:
        model = Architecture(**Architecture.recorded(pretrained.description().settings))
        if model.bidir_lstm and all(each.outputs == model.embedding_dims for each in model.layer_widths()):
            return
    raise UserError(
        "--elmo_cell_size is for train_classifier, with a --pretrained_model_dir that has --bidir_lstm "
        "and layers as wide as its embedding, as --project_lstm makes them."
    )


def prepare(
    start: Start, settings: TrainingSettings, corpus: Corpus, run: RunFolder, is_chief: bool
) -> Start:
    """`start`, with word vectors learned if the settings ask for that."""
    if not settings.word_vector_epochs:
        return start
    from advtext.models.vector_learning import learn  # Its libraries are slow to import.

    print("Learning word vectors.", flush=True)
    documents = corpus.documents(Split.TRAIN, Split.UNLABELED)
    vectors = learn(documents, settings.embedding_dims, settings.word_vector_epochs, settings.seed)
    if is_chief:
        word_vectors.write(run.vectors_file, vectors, corpus.vocabulary)
    return dataclasses.replace(start, vectors=vectors)
