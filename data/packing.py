"""Lays documents end to end in parallel lanes, so that almost no arithmetic is spent on padding."""

import heapq
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from advtext.data.corpus import Documents, Integers, spans
from advtext.settings import FORWARD

CHUNK_STEPS = 32  # Text that needs no gradient is read this many steps at a time.


class Lanes(NamedTuple):
    """Spans of a batch's documents, time-major. The fields are arrays, or tensors inside a step.

    Documents "a b c d $", "e $" and "f $" ($ is end-of-sequence) in two lanes, each shown as a row:

        tokens[0]   a b c d $    document   0 0 0 0 0    position   0 1 2 3 4
                    e $ f $ $               1 1 2 2 0               0 1 0 1 0

    The LSTM's state is reset where the position is 0. Padding is end-of-sequence at position 0.
    A span that starts within its document opens a lane, and takes the state of the text before it.
    """

    tokens: Any  # [directions, steps, lanes]. Backward has the words reversed, end-of-sequence still last.
    document: Any  # [steps, lanes]: the row in the batch.
    position: Any  # [steps, lanes]: the place in the document.
    last_step: Any  # [rows]: where each span ends; -1 for a row that has none here.
    last_lane: Any  # [rows]
    next_tokens: Any = None  # Like `tokens`: a language model's targets.
    has_target: Any = None  # [steps, lanes]: 1 where the target counts.


class Layout(NamedTuple):
    """Where each row's span starts."""

    lane: Integers
    step: Integers
    lanes: int
    steps: int


def pack(lengths: Integers, lanes: int) -> Layout:
    """Puts each span, longest first, in the emptiest lane. Among equals, later rows go first."""
    lane, step = np.zeros((2, len(lengths)), np.int64)
    loads = [(0, index) for index in range(lanes)]
    for row in np.argsort(lengths, kind="stable")[::-1][: np.count_nonzero(lengths)].tolist():
        load, index = loads[0]
        lane[row], step[row] = index, load
        heapq.heapreplace(loads, (load + int(lengths[row]), index))
    return Layout(lane, step, lanes, max(loads)[0])


def fill(
    documents: Documents,
    first: Integers,
    count: Integers,
    layout: Layout,
    directions: Sequence[str],
    targets: bool,
) -> Lanes:
    """Writes `count[i]` tokens of document i, from position `first[i]`, where `layout` puts them."""
    row, offset = spans(count)
    cell = (layout.step[row] + offset) * layout.lanes + layout.lane[row]
    position, words = first[row] + offset, documents.lengths[row] - 1

    def grid(values: NDArray[Any], padding: int) -> Integers:
        cells = np.full(layout.steps * layout.lanes, padding, np.int32)
        cells[cell] = values
        return cells.reshape(layout.steps, layout.lanes)

    def tokens_at(forward: Integers) -> Integers:
        places = (
            forward if name == FORWARD else np.where(forward < words, words - 1 - forward, words)
            for name in directions
        )
        return np.stack([grid(documents.at(row, place), documents.eos) for place in places])

    lanes = Lanes(
        tokens=tokens_at(position),
        document=grid(row, 0),
        position=grid(position, 0),
        last_step=np.where(count > 0, layout.step + count - 1, -1).astype(np.int32),
        last_lane=layout.lane.astype(np.int32),
    )
    if not targets:
        return lanes
    begin, end = documents.predicting()
    has_target = grid((position >= begin[row]) & (position < end[row]), 0).astype(np.float32)
    return lanes._replace(next_tokens=tokens_at(np.minimum(position + 1, words)), has_target=has_target)


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
