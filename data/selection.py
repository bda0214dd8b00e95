"""Which of a corpus's documents a run learns from."""

import numpy as np

from advtext.data.corpus import Corpus, Documents, spans
from advtext.data.documents import Split
from advtext.settings import PretrainSettings, TrainingSettings


def labelled_documents(settings: TrainingSettings, corpus: Corpus) -> Documents:
    """A subset has the classes in proportion, depends on the seed alone, and holds every smaller one."""
    documents = corpus.documents(Split.TRAIN)
    if not settings.num_labels:
        return documents
    order = np.lexsort((np.random.default_rng(settings.seed).random(len(documents)), documents.labels))
    sizes = np.unique(documents.labels, return_counts=True)[1]
    label, rank = spans(sizes)
    return documents.take(
        np.sort(order[np.argsort(rank / sizes[label], kind="stable")[: settings.num_labels]])
    )


def pretraining_documents(settings: PretrainSettings, corpus: Corpus) -> Documents:
    if settings.labelled_text_only:
        return labelled_documents(settings, corpus)
    return corpus.documents(Split.TRAIN, Split.UNLABELED)
