"""Which words a prediction rests on, and what an adversary would turn them into."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from advtext.data.corpus import Documents
from advtext.data.vocabulary import Vocabulary
from advtext.errors import UserError
from advtext.models.neighbours import Neighbours

if TYPE_CHECKING:
    from advtext.training.scoring import Scorer

_WORDS_SHOWN = 5
# Rarer words have barely trained vectors, and would be suggested by chance.
_MIN_COUNT, _COMMON_WORDS = 5, (100, 10_000)


class Evidence(NamedTuple):
    word: str
    weight: float  # About how much it adds to the label's log odds.
    adversarial_word: str  # Of its nearest words, the one most in the direction that undoes the label.


class Explanation(NamedTuple):
    label: str
    probability: float
    words: list[Evidence]  # The strongest first.


class Explainer:
    """A word's weight is the LSTM's gradient times its embedding, plus its share of its n-grams' weights."""

    def __init__(self, scorer: "Scorer", vocabulary: Vocabulary, classes: Sequence[str]) -> None:
        from advtext.training.probing import MAX_TOKENS, Probe

        if scorer.model.settings.elmo_cell_size:
            raise UserError(
                "ELMo's predictions cannot be explained, as its inputs mix a word with its context."
            )
        self._scorer, self._words, self._classes = scorer, vocabulary.words, classes
        self._common = int(np.clip(sum(count >= _MIN_COUNT for count in vocabulary.counts), *_COMMON_WORDS))
        self._probe, self._max_tokens = Probe(scorer.model), MAX_TOKENS
        self._neighbours = Neighbours(scorer.model.encoder.embedding.vectors(), self._words)

    def explain(self, documents: Documents) -> Iterator[Explanation]:
        predicted = self._scorer.log_probabilities(documents)
        labels, rivals = np.argsort(-predicted, axis=1, kind="stable")[:, :2].T
        documents = dataclasses.replace(documents, labels=labels).last(self._max_tokens)
        lstm_weight, ngram_weight = self._scorer.part_weights()
        of_ngrams = np.zeros(documents.lengths.sum())
        if self._scorer.ngrams:
            of_ngrams = ngram_weight * self._scorer.ngrams.contributions(documents, rivals)
        begins = np.cumsum(documents.lengths) - documents.lengths
        for row, gradient in enumerate(self._probe.gradients(documents)):
            ids = documents.tokens[documents.starts[row] :][: len(gradient)]
            weights = lstm_weight * (gradient * self._neighbours.vectors[ids]).sum(1)
            weights = weights + of_ngrams[begins[row] :][: len(ids)]
            distinct, which = np.unique(ids, return_inverse=True)
            totals = np.bincount(which, weights)
            strongest = [
                each for each in np.argsort(-totals, kind="stable")[:_WORDS_SHOWN] if totals[each] > 0
            ]
            against = -((which == np.array(strongest, int)[:, None]).astype(np.float32) @ gradient)
            substitutes = self._neighbours.towards(distinct[strongest], against, self._common)
            evidence = [
                Evidence(self._words[distinct[each]], float(totals[each]), substitute)
                for each, substitute in zip(strongest, substitutes, strict=True)
            ]
            yield Explanation(self._classes[labels[row]], float(np.exp(predicted[row].max())), evidence)
