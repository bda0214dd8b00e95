"""Batches with a fixed shape and little padding, for training and for scoring."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from advtext.data.corpus import Documents, Integers
from advtext.data.packing import CHUNK_STEPS, Lanes, Layout, fill, pack, round_up

_LANE_MULTIPLE = 4  # Matrix kernels work on several rows at once.
_STEP_COST_IN_LANES = 3  # What one more sequential step costs beyond its arithmetic.
_MIN_SCORING_STEPS = 4096


class Batch(NamedTuple):
    """One shard of a batch. Every shard has all the rows; each row's text is in one of them."""

    window: Lanes  # What gradients and perturbations cover.
    prefix: Lanes | None  # The text before the window, if any document is that long.
    labels: Any  # [rows] of classes, or [rows, classes] of probabilities.
    words: Any  # The targets that a language model has in the windows of all shards.


class Batcher:
    """Draws the batch of any step, as a function of the seed and the step alone.

    Documents are sorted by length and cut into as many strata as a batch has rows. Each batch takes one
    random document from each stratum. So every batch is a fair sample, every document comes once an
    epoch, and row i always has about the same length: one tight layout serves all batches.

    A window is a document's last `window` tokens. For a language model it is any of the windows that
    tile the document from its end, so that no text goes unused.
    """

    def __init__(
        self,
        documents: Documents,
        batch_size: int,
        window: int,
        directions: Sequence[str],
        seed: tuple[int, int],
        shards: int = 1,
        language_model: bool = False,
    ) -> None:
        self._seed, self._window, self._directions = seed, window, directions
        self._shards, self._language_model = shards, language_model
        # Equal lengths in random order, or strata would follow the order of the file.
        tie_breaks = np.random.default_rng(seed).random(len(documents))
        self._documents = documents.take(np.lexsort((tie_breaks, documents.lengths)))
        self.rows = min(batch_size, len(documents))
        self._steps_per_epoch = -(-len(documents) // self.rows)
        self._epoch, self._order = -1, np.zeros(0, np.int64)

        ends = np.minimum(np.arange(1, self.rows + 1) * self._steps_per_epoch, len(documents))
        longest = self._documents.lengths[ends - 1]
        room = np.minimum(longest, window)
        # A few outliers among short texts get a shape of their own, and do not slow every step.
        top_stratum = self._documents.lengths[-self._steps_per_epoch :]
        usual = int(np.quantile(top_stratum, 0.8))
        rooms = [np.minimum(room, usual), room] if room[-1] > 1.5 * usual else [room]
        self._layouts = [(each, self._plan(each, int(np.sum(longest > window)))) for each in rooms]

        prefixes = np.maximum(longest - window, 0)
        usual_prefixes = np.minimum(prefixes, max(int(np.median(top_stratum)) - window, 1))
        self._prefix_lanes = -(-int(usual_prefixes.sum()) // (max(int(usual_prefixes[-1]), 1) * shards))
        # The most that `pack` can need. Steps that a batch leaves unused are not computed.
        most = int(prefixes[:-1].sum()) // max(self._prefix_lanes, 1) + int(prefixes[-1])
        self._prefix_steps = round_up(most, CHUNK_STEPS)

    def _plan(self, room: Integers, long_rows: int) -> Layout:
        """The cheapest layout in which each of the `long_rows` can open a lane."""
        unit = self._shards * (_LANE_MULTIPLE if len(room) >= 8 * self._shards * _LANE_MULTIPLE else 1)
        fewest = round_up(max(long_rows, 1), unit)
        most = max(round_up(int(room.sum()) // int(room[-1]) + 1, unit), fewest)
        choices = range(max(fewest, most - 8 * unit), most + 1, unit)
        overhead = _STEP_COST_IN_LANES * self._shards
        return min((pack(room, lanes) for lanes in choices), key=lambda it: it.steps * (it.lanes + overhead))

    def documents_at(self, step: int) -> Documents:
        epoch, column = divmod(step, self._steps_per_epoch)
        if epoch != self._epoch:
            random, count = np.random.default_rng((*self._seed, 1, epoch)), len(self._documents)
            repeats = random.choice(count, -count % self.rows, replace=False)  # To fill the last batch.
            strata = np.sort(np.concatenate([np.arange(count), repeats])).reshape(self.rows, -1)
            self._epoch, self._order = epoch, random.permuted(strata, axis=1)
        return self._documents.take(self._order[:, column])

    def window_starts(self, step: int, lengths: Integers) -> Integers:
        predicted = np.minimum(lengths // self._documents.copies + 1, lengths)
        choices = -(-predicted // self._window) if self._language_model else 1
        windows_back = np.random.default_rng((*self._seed, 2, step)).integers(choices)
        starts: Integers = np.maximum(lengths - (windows_back + 1) * self._window, 0)
        return starts

    def draw(self, step: int, shards: range | None = None) -> list[Batch]:
        """The batch of `step`: all its shards, or the given ones."""
        documents = self.documents_at(step)
        count = np.minimum(documents.lengths, self._window)
        first = self.window_starts(step, documents.lengths)
        layout = next(layout for room, layout in self._layouts if (count <= room).all())
        begin, end = documents.predicting()
        words = np.float32((np.minimum(first + count, end) - np.maximum(first, begin)).sum())
        # Neighbouring lanes go to different shards, which spreads the long documents.
        lane, shard_of_row = np.divmod(layout.lane, self._shards)
        layout = layout._replace(lane=lane, lanes=layout.lanes // self._shards)
        batches = []
        for shard in shards or range(self._shards):
            here = shard_of_row == shard
            window = fill(documents, first, count * here, layout, self._directions, self._language_model)
            batches.append(Batch(window, self._prefix(documents, first * here), documents.labels, words))
        return batches

    def _prefix(self, documents: Documents, count: Integers) -> Lanes | None:
        if not self._prefix_steps:
            return None
        layout = pack(count, self._prefix_lanes)._replace(steps=self._prefix_steps)
        return fill(documents, np.zeros_like(count), count, layout, self._directions, targets=False)


def whole_documents(
    documents: Documents,
    batch_size: int,
    directions: Sequence[str],
    targets: bool = False,
    wide: bool = False,
) -> Iterator[tuple[Integers, Lanes]]:
    """Every document once and whole, for scoring. Yields indices, and lanes whose first rows they are.

    A `wide` LSTM runs faster on more lanes, and gets them wherever that adds little padding.
    """
    rows = min(batch_size, len(documents))
    order = np.argsort(-documents.lengths, kind="stable")
    for begin in range(0, len(order), rows):
        indices = order[begin : begin + rows]
        group = documents.take(np.resize(indices, rows))
        count = group.lengths * (np.arange(rows) < len(indices))
        layout = pack(count, lanes=-(-rows // (2 if wide else 8)))
        if wide and layout.lanes * layout.steps > 1.1 * count.sum():
            layout = pack(count, lanes=-(-rows // 8))
        steps = _MIN_SCORING_STEPS  # Unused steps are not computed, so a few roomy shapes will do.
        while steps < layout.steps:
            steps *= 8
        yield (
            indices,
            fill(group, np.zeros_like(count), count, layout._replace(steps=steps), directions, targets),
        )


def differentiable_batches(
    documents: Documents, directions: Sequence[str]
) -> Iterator[tuple[Integers, Batch]]:
    """Every document once, in order and all in the window. The batches share one shape."""
    steps = 64
    while steps < documents.lengths.max():
        steps *= 4
    lanes, rows, begin = max(8192 // steps, 8), 256, 0
    while begin < len(documents):
        lane, step, loads, count = (
            np.zeros(rows, np.int64),
            np.zeros(rows, np.int64),
            np.zeros(lanes, np.int64),
            0,
        )
        for length in documents.lengths[begin : begin + rows]:
            if loads[emptiest := loads.argmin()] + length > steps:
                break
            lane[count], step[count] = emptiest, loads[emptiest]
            loads[emptiest] += length
            count += 1
        indices = np.arange(begin, begin + count)
        group = documents.take(np.resize(indices, rows))
        lengths = group.lengths * (np.arange(rows) < count)
        window = fill(
            group, np.zeros_like(lengths), lengths, Layout(lane, step, lanes, steps), directions, False
        )
        yield indices, Batch(window, None, group.labels.astype(np.int32), np.float32(0))
        begin += count
