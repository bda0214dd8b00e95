"""Training on a teacher's predictions for unlabelled text."""

import dataclasses

import numpy as np
import scipy.special

from advtext.data.corpus import Corpus, Documents
from advtext.data.documents import Split
from advtext.data.selection import labelled_documents
from advtext.settings import ClassifierSettings
from advtext.training.run_folder import RunFolder
from advtext.training.scoring import Scorer


def with_teachers_labels(settings: ClassifierSettings, corpus: Corpus, teacher: RunFolder) -> Documents:
    """The training documents and a sample of the unlabelled ones, each with a probability for every class."""
    labelled = labelled_documents(settings, corpus)
    unlabelled = corpus.documents(Split.UNLABELED).sample(settings.teacher_examples, settings.seed)
    print(f"Labelling {len(unlabelled):,} documents with {teacher.path}.", flush=True)
    scorer = Scorer.of_run(teacher)
    scorer.class_weights = None  # The student has its own, and would otherwise apply them twice.
    predicted = scorer.log_probabilities(unlabelled)
    targets = [
        labelled.labels[:, None] == np.arange(settings.num_classes),
        scipy.special.softmax(predicted / settings.teacher_temperature, 1),
    ]
    return dataclasses.replace(
        labelled,
        starts=np.concatenate([labelled.starts, unlabelled.starts]),
        lengths=np.concatenate([labelled.lengths, unlabelled.lengths]),
        labels=np.concatenate(targets, dtype=np.float32),
    )
