"""What a run starts from: another run's weights, word vectors, a teacher. It needs no TensorFlow."""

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
from advtext.settings import Architecture, ClassifierSettings, TrainingSettings, resolve
from advtext.training.run_folder import RunFolder


@dataclasses.dataclass(frozen=True)
class Start:
    pretrained: RunFolder | None = None
    vectors: word_vectors.Vectors | None = None
    teacher: RunFolder | None = None
    class_weights: list[float] | None = None

    @classmethod
    def find(cls, settings: TrainingSettings, corpus: Corpus) -> "Start":
        pretrained = vectors = teacher = None
        if settings.word_vectors_file:
            vectors = word_vectors.read(Path(settings.word_vectors_file), corpus.vocabulary)
            print(f"{settings.word_vectors_file} has {vectors.any(1).sum():,} of the {len(vectors):,} words.")
        if not isinstance(settings, ClassifierSettings):
            return cls(vectors=vectors)
        if settings.pretrained_model_dir:
            pretrained = RunFolder.trained(settings.pretrained_model_dir, "pretrained_model_dir")
            pretrained.check_vocabulary(corpus)
        if settings.teacher_dir:
            teacher = RunFolder.classifier(settings.teacher_dir, "teacher_dir")
            teacher.check_vocabulary(corpus)
            if teacher.description().classes != corpus.classes:
                raise UserError(f"--teacher_dir: {teacher.path} has other classes than {corpus.folder}.")
            if not len(corpus.documents(Split.UNLABELED)):
                raise UserError(f"--teacher_dir: {corpus.folder} has no unlabelled documents to label.")
        return cls(pretrained, vectors, teacher, parse_class_weights(settings.class_weights, corpus))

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
            for role, run in (("", self.pretrained), ("teacher ", self.teacher))
            if run
        ]
        parts += [] if self.vectors is None else [self.vectors.tobytes()]
        return hashlib.sha256(b"".join(parts)).hexdigest() if parts else None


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
