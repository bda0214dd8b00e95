import collections

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support import BOTH, FORWARD, documents_of

from advtext.data.batching import Batcher, whole_documents

EOS = 10**6
lengths = st.lists(st.one_of(st.integers(0, 12), st.integers(0, 150)), min_size=1, max_size=70)


def numbered(word_counts):
    """Every word is different, and a document's label is its number."""
    rows = [list(range(1000 * n, 1000 * n + count)) for n, count in enumerate(word_counts)]
    return rows, documents_of(rows, EOS, range(len(rows)))


def span(lanes, row, values=None):
    """What `lanes` hold of a row, read back from its end as the LSTM would see it."""
    if lanes is None or lanes.last_step[row] < 0:
        return []
    last, lane = lanes.last_step[row], lanes.last_lane[row]
    first = max(last - lanes.position[last, lane], 0)
    assert (lanes.document[first : last + 1, lane] == row).all()
    assert (np.diff(lanes.position[first : last + 1, lane]) == 1).all()
    return (lanes.tokens[0] if values is None else values)[first : last + 1, lane].tolist()


@given(lengths, st.integers(1, 40), st.integers(2, 30), st.integers(1, 3))
def test_an_epoch_holds_every_document_with_its_end_in_the_window(word_counts, batch_size, window, shards):
    rows, documents = numbered(word_counts)
    batcher, seen = Batcher(documents, batch_size, window, BOTH, (0, 0), shards), collections.Counter()
    for step in range(-(-len(rows) // batcher.rows)):
        batches = batcher.draw(step)
        for row, number in enumerate(batches[0].labels):
            (batch,) = [each for each in batches if each.window.last_step[row] >= 0]
            for direction, words in enumerate([rows[number], rows[number][::-1]]):
                text = [*words, EOS]
                assert span(batch.window, row, batch.window.tokens[direction]) == text[-window:]
                if len(text) > window:
                    assert span(batch.prefix, row, batch.prefix.tokens[direction]) == text[:-window]
            seen[number] += 1
    assert set(seen) == set(range(len(rows))) and max(seen.values()) <= 2


@given(lengths, st.integers(1, 40), st.integers(2, 30))
def test_a_language_models_window_follows_its_prefix_and_predicts_the_next_word(word_counts, size, window):
    rows, documents = numbered(word_counts)
    (batch,) = Batcher(documents, size, window, FORWARD, (0, 0), language_model=True).draw(3)
    words = 0
    for row, number in enumerate(batch.labels):
        text, before, inside = [*rows[number], EOS], span(batch.prefix, row), span(batch.window, row)
        assert before + inside == text[: len(before) + len(inside)]
        assert len(inside) == min(window, len(text))
        targets = span(batch.window, row, batch.window.next_tokens[0])
        assert targets == [*text, EOS][len(before) + 1 :][: len(inside)]
        words += sum(token != EOS for token in inside)
    assert batch.words == words


def test_a_language_model_sees_all_of_a_long_document():
    batcher = Batcher(numbered([95])[1], 1, 10, FORWARD, (0, 0), language_model=True)
    seen = {token for step in range(100) for token in span(batcher.draw(step)[0].window, 0)}
    assert seen == {*range(95), EOS}


def test_batches_have_one_shape_and_little_padding_and_differ_between_epochs():
    word_counts = np.random.default_rng(0).lognormal(5.2, 0.7, 6400).astype(int)  # Like IMDB's.
    documents = documents_of([[0] * count for count in word_counts], EOS, range(6400))
    batcher = Batcher(documents, 64, 400, FORWARD, (0, 0), shards=2)
    batches = [batch for step in range(100) for batch in batcher.draw(step)]
    assert len({(batch.window.tokens.shape, batch.prefix.tokens.shape) for batch in batches}) == 1
    assert np.mean([batch.window.tokens == EOS for batch in batches]) < 0.12  # Padded to 400: 0.45.
    epochs = [{frozenset(batcher.documents_at(100 * e + step).labels) for step in range(100)} for e in (0, 1)]
    assert not epochs[0] & epochs[1]


@given(lengths, st.integers(1, 40), st.booleans())
def test_scoring_takes_every_document_once_and_whole(word_counts, batch_size, wide):
    rows, documents = numbered(word_counts)
    seen = []
    for indices, lanes in whole_documents(documents, batch_size, FORWARD, wide=wide):
        assert (lanes.last_step >= 0).sum() == len(indices)
        seen += [(number, span(lanes, row)) for row, number in enumerate(indices)]
    assert sorted(seen) == [(number, [*row, EOS]) for number, row in enumerate(rows)]
