"""Word vectors, the n-gram model and the blend."""

import dataclasses

import numpy as np
import pytest
import scipy.special
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from support import assert_close, documents_of

from advtext.data.vocabulary import Vocabulary
from advtext.errors import UserError
from advtext.models import blend, ngrams, vector_learning, word_vectors

EOS = 12
VOCABULARY = Vocabulary(("good", "Bad", "naïve", "other", "</s>"), (4, 3, 2, 1, 1))


@pytest.fixture(scope="module")
def ordered():
    """Documents whose class shows in the order of two words alone, and their model."""
    random = np.random.default_rng(0)
    labels = random.integers(2, size=300)
    rows = [
        [*random.integers(2, EOS, 3), label, 1 - label, *random.integers(2, EOS, label + 2)]
        for label in labels
    ]
    return rows, labels, ngrams.NgramModel.fit(documents_of(rows, EOS, labels), 2, 2)


def test_the_ngram_model_is_naive_bayes_logistic_regression(ordered):
    rows, labels, model = ordered
    texts = [" ".join(f"w{word}" for word in (*row, EOS)) for row in rows]
    present = CountVectorizer(ngram_range=(1, 2), binary=True).fit_transform(texts).toarray()
    scaled = (present / np.sqrt(present.sum(1, keepdims=True)))[:, present.sum(0) > 1]
    inside, outside = ((scaled[labels == label] > 0).sum(0) + 1 for label in (1, 0))
    scaled *= np.log(inside / inside.sum()) - np.log(outside / outside.sum())
    scaled = np.column_stack([scaled, np.ones(len(scaled))])  # The bias is penalised too.
    expected = LogisticRegression(alpha=ngrams._PENALTY, fit_intercept=False).fit(scaled, labels)
    logits = model.logits(documents_of(rows, EOS))
    assert_close(logits[:, 1] - logits[:, 0], expected.decision_function(scaled), 0.03)
    assert (logits.argmax(1) == labels).all()


@given(st.lists(st.lists(st.integers(0, EOS - 1), max_size=6), min_size=1, max_size=5))
def test_no_ngram_spans_two_documents(ordered, rows):
    model = ordered[2]
    alone = [model.logits(documents_of([row], EOS))[0] for row in rows]
    assert_close(model.logits(documents_of(rows, EOS)), alone, 1e-6)


def test_a_document_longer_than_a_block_and_a_class_without_documents():
    documents = documents_of([[0, 1] * 150_000, [0, 1], [2, 3], [2, 3]], EOS, [0, 0, 2, 2])
    model = ngrams.NgramModel.fit(documents, 3, 3)
    assert model.logits(documents).argmax(1).tolist() == [0, 0, 2, 2]
    soft = dataclasses.replace(documents, labels=np.eye(3)[documents.labels])
    np.testing.assert_array_equal(ngrams.NgramModel.fit(soft, 3, 3).weights, model.weights)


def test_the_blend_recovers_the_weights_that_made_the_labels():
    random = np.random.default_rng(0)
    parts = list(random.normal(size=(2, 20_000, 3)))
    chances = scipy.special.softmax(1.5 * parts[0] + 0.2 * parts[1], 1)
    labels = random.multinomial(1, chances).argmax(1)
    assert blend.fit_weights(parts, labels) == pytest.approx([1.5, 0.2], abs=0.05)
    assert_close(np.exp(blend.blend(parts, [1.5, 0.2])), chances)


def test_learned_vectors_are_repeatable_and_put_words_of_one_topic_together():
    random = np.random.default_rng(0)
    documents = documents_of([random.integers(200, size=60) + 200 * (n % 2) for n in range(1000)], 400)
    vectors = vector_learning.learn(documents, 16, 5, seed=1)
    np.testing.assert_array_equal(vector_learning.learn(documents, 16, 5, seed=1), vectors)
    for half in np.split(word_vectors.as_embedding(vectors, (1,) * 401, 0)[:400], 2, 1):
        same = (half @ half[0])[1:200].mean()
        assert same > 0 > (half @ half[0])[200:].mean()


@pytest.mark.parametrize("header", ["", "5 2\r\n", "\ufeff5 2\n\n"])
def test_supplied_vectors_in_the_usual_text_formats(tmp_path, header):
    lines = "Good 9 9\ngood 1 2 \nbad\t3 4\nnaïve 5e0 -6\nother words 7 8\nunused x y\n"
    (tmp_path / "vectors").write_text(header + lines, "utf-8")
    assert word_vectors.read(tmp_path / "vectors", VOCABULARY).tolist() == [
        [1, 2],
        [3, 4],
        [5, -6],
        [0, 0],
        [0, 0],
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no vector for any word"),
        (b"good 1 2\nbad 1\n", "line 2: expected a word and 2 numbers"),
        (b"good 1 2\nbad 1 2 3\n", "line 2: expected a word and 2 numbers"),
        (b"good 1 nan\n", "line 1"),
        (b"1 2\ngood \xff\x80\x00\x00", "text format"),
    ],
)
def test_unusable_vectors_are_refused(tmp_path, content, cause):
    (tmp_path / "vectors").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        word_vectors.read(tmp_path / "vectors", VOCABULARY)
