"""What the loop trains: a model, and the terms of its loss, each with its own batches."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from advtext.data.batching import Batch, Batcher
from advtext.data.candidates import Candidates, CandidateSampler
from advtext.data.corpus import Corpus, Documents
from advtext.data.documents import Split
from advtext.data.selection import labelled_documents, pretraining_documents
from advtext.models.classifier import Classifier
from advtext.models.language_model import LanguageModel, target_counts
from advtext.models.objectives import METHODS, EmbeddedBatch, Losses, Objective, total_loss
from advtext.models.randomness import Randomness, derive_seed
from advtext.settings import ClassifierSettings, PretrainSettings, TrainingSettings

Model = Classifier | LanguageModel


class Term(NamedTuple):
    # (step, shard numbers) -> the input of each of those shards, in NumPy.
    draw: Callable[[int, range], list[Any]]
    # (a shard's input, the embedding's moments, step) -> the loss to minimise, and its parts by name.
    loss: Callable[[Any, tf.Tensor, tf.Tensor], tuple[tf.Tensor, Losses]]


@dataclasses.dataclass(frozen=True)
class Task:
    model: Model
    averaged: Model
    terms: list[Term]
    rows: int  # Documents in a batch: fewer than --batch_size if there are fewer in all.


def make_task(
    settings: TrainingSettings, corpus: Corpus, shards: int, labelled: Documents | None = None
) -> Task:
    """A classifier learns from `labelled`, or else from the corpus's labels."""
    if isinstance(settings, PretrainSettings):
        return _language_modelling(settings, corpus, shards)
    assert isinstance(settings, ClassifierSettings)
    return _classification(settings, corpus, shards, labelled or labelled_documents(settings, corpus))


def _batcher(
    settings: TrainingSettings, documents: Documents, stream: int, shards: int, rows: int
) -> Batcher:
    window = settings.elmo_tokens if settings.elmo_cell_size else settings.num_timesteps
    return Batcher(
        documents.last(window) if settings.elmo_cell_size else documents,
        rows,
        window,
        settings.directions,
        seed=(settings.seed, stream),
        shards=shards,
        language_model=isinstance(settings, PretrainSettings),
    )


def _language_modelling(settings: PretrainSettings, corpus: Corpus, shards: int) -> Task:
    documents, counts = pretraining_documents(settings, corpus), corpus.vocabulary.counts
    model, averaged = (
        LanguageModel(settings, counts, corpus.vocabulary.words, len(documents)) for _ in range(2)
    )
    text = documents.twice() if settings.use_seq2seq_autoencoder else documents
    batcher = _batcher(settings, text, 0, shards, settings.batch_size)
    sampled = 0 < settings.num_candidate_samples < len(counts)
    sampler = CandidateSampler(
        target_counts(counts, len(documents)), settings.num_candidate_samples, (settings.seed, 2)
    )

    def draw(step: int, which: range) -> list[tuple[Batch, Candidates | None]]:
        candidates = sampler.draw(step) if sampled else None
        return [(batch, candidates) for batch in batcher.draw(step, which)]

    def loss(
        inputs: tuple[Batch, Candidates | None], moments: tf.Tensor, step: tf.Tensor
    ) -> tuple[tf.Tensor, Losses]:
        value = model.loss(*inputs, moments, Randomness(settings.seed, step))
        return value, {"sampled_loss" if sampled else "loss": value}

    return Task(model, averaged, [Term(draw, loss)], batcher.rows)


def _classification(settings: ClassifierSettings, corpus: Corpus, shards: int, labelled: Documents) -> Task:
    model, averaged = (
        Classifier(settings, corpus.vocabulary.counts, corpus.vocabulary.words) for _ in range(2)
    )

    def term(objective: Objective, documents: Documents, stream: int, rows: int) -> Term:
        seed = derive_seed(settings.seed, f"stream/{stream}")

        def loss(batch: Batch, moments: tf.Tensor, step: tf.Tensor) -> tuple[tf.Tensor, Losses]:
            losses = objective(EmbeddedBatch(model, settings, batch, moments, Randomness(seed, step)))
            return total_loss(losses, settings), losses

        return Term(_batcher(settings, documents, stream, shards, rows).draw, loss)

    on_labelled, on_all_text = METHODS[settings.adv_training_method]
    terms = [term(on_labelled, labelled, 0, settings.batch_size)]
    if on_all_text:
        text = corpus.documents(Split.TRAIN, Split.UNLABELED)
        terms.append(term(on_all_text, text, 1, settings.vat_batch_size or settings.batch_size))
    return Task(model, averaged, terms, min(settings.batch_size, len(labelled)))
