"""Embedding and LSTMs: the part that the language model hands to the classifier."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import keras
import tensorflow as tf

from advtext.data.batching import Batch
from advtext.data.packing import CHUNK_STEPS, Lanes
from advtext.layers.embedding import NormalizedEmbedding
from advtext.layers.lstm import LSTM, Recurrence, State
from advtext.layers.pooling import Pooled
from advtext.models.randomness import Randomness, derive_seed, per_token
from advtext.settings import ModelSettings

States = list[list[State]]  # By direction, then by layer.
Folded = TypeVar("Folded")


class Context(NamedTuple):
    """What all passes over one batch share, besides its embedded text."""

    lanes: Lanes
    initial: States
    pooled: list[Pooled]  # The text before the window, by direction.
    randomness: Randomness
    precision: str


class Encoder(keras.layers.Layer):
    def __init__(self, settings: ModelSettings, counts: Sequence[int]) -> None:
        super().__init__()
        self.settings = settings
        self.eos = len(counts) - 1
        self.directions = ["forward", "backward"][: 1 + settings.bidir_lstm]
        seed, width = settings.seed, settings.rnn_cell_size
        self.embedding = NormalizedEmbedding(
            counts, settings.embedding_dims, settings.normalize_embeddings, derive_seed(seed, "embedding")
        )
        inputs = [settings.embedding_dims] + [width] * (settings.rnn_num_layers - 1)
        self.stacks = [
            [
                LSTM(size, width, derive_seed(seed, f"{direction}/{depth}"))
                for depth, size in enumerate(inputs)
            ]
            for direction in self.directions
        ]
        # For attention, by direction. At zero it is the mean.
        self.queries = {
            direction: self.add_weight(name=f"{direction}_query", shape=(width, 1), initializer="zeros")
            for direction in self.directions
            if "attention" in settings.pooling
        }
        self.built = True

    def named_weights(self) -> dict[str, tf.Variable]:
        """The weights that pretraining trains, under the names that checkpoints use."""
        return {"embedding": self.embedding.table.value} | {
            f"lstm/{direction}/{depth}/{weight.name}": weight.value
            for direction, stack in zip(self.directions, self.stacks, strict=True)
            for depth, lstm in enumerate(stack)
            for weight in lstm.weights
        }

    def embed(self, batch: Batch, moments: tf.Tensor, randomness: Randomness) -> tuple[tf.Tensor, Context]:
        """The window after dropout, [directions, steps, lanes, width], and the state that it starts from."""
        window, settings = batch.window, self.settings
        # A document loses the same dimensions at every step.
        shape = [len(self.directions), window.last_step.shape[0], settings.embedding_dims]
        masks = randomness.dropout_mask("embedding", shape, settings.keep_prob_emb)
        if batch.prefix is None:
            initial, pooled = self._zero_states(window.document.shape[1]), self._nothing_pooled(window)
        else:
            ends, pooled = self.read_and_pool(batch.prefix, moments, masks, settings.precision)
            initial = tf.nest.map_structure(lambda end: tf.gather(end, window.document[0]), ends)
        embedded = self._look_up(window.tokens, window.document, moments, masks)
        if (keep := settings.keep_prob_word) < 1 and randomness.drops:
            draw = functools.partial(randomness.dropout_mask, "words", keep=keep)
            # Times `keep`, so that the words that survive stay as they are.
            embedded *= keep * per_token(draw, window, settings.num_timesteps, 1)
        return embedded, Context(window, initial, pooled, randomness, settings.precision)

    def outputs(self, embedded: tf.Tensor, context: Context) -> list[tf.Tensor]:
        """The top layer's [steps, lanes, width], for each direction."""
        stacks = [
            [functools.partial(lstm.__call__, precision=context.precision) for lstm in each]
            for each in self.stacks
        ]
        states = _recur(stacks, embedded, context.lanes.position, context.initial)
        return [stack[-1].output for stack in states]

    def is_word(self, tokens: tf.Tensor) -> tf.Tensor:
        """0 at padding and end-of-sequence, 1 elsewhere."""
        return tf.cast(tokens != self.eos, tf.float32)

    def pool(
        self, so_far: list[Pooled], lanes: Lanes, steps: tf.Tensor, outputs: list[tf.Tensor]
    ) -> list[Pooled]:
        """Adds the `outputs` at `steps` to each direction's pool."""
        if self.settings.pooling == "last":
            return so_far
        row = tf.gather(lanes.document, steps)
        ends_here = (tf.gather(lanes.last_step, row) == steps[:, None]) & (
            tf.gather(lanes.last_lane, row) == tf.range(row.shape[1])
        )
        is_text = ends_here | (tf.gather(lanes.tokens[0], steps) != self.eos)
        row = tf.where(is_text, row, lanes.last_step.shape[0])
        return [
            pooled.add(each, row, self.queries.get(direction))
            for direction, pooled, each in zip(self.directions, so_far, outputs, strict=True)
        ]

    def read_and_pool(
        self, lanes: Lanes, moments: tf.Tensor, masks: tf.Tensor | None = None, precision: str = "float32"
    ) -> tuple[States, list[Pooled]]:
        def fold(so_far: list[Pooled], steps: tf.Tensor, outputs: list[tf.Tensor]) -> list[Pooled]:
            return self.pool(so_far, lanes, steps, outputs)

        return self.read(lanes, moments, fold, self._nothing_pooled(lanes), masks, precision)

    def read(
        self,
        lanes: Lanes,
        moments: tf.Tensor,
        fold: Callable[[Folded, tf.Tensor, list[tf.Tensor]], Folded],
        start: Folded,
        masks: tf.Tensor | None = None,
        precision: str = "float32",
    ) -> tuple[States, Folded]:
        """Reads text of any length without gradients, a chunk at a time and only as far as it goes.

        Returns each row's last state, and `start` after each chunk's `fold(so far, steps, top outputs)`.
        """
        stacks = [[lstm.without_gradients(precision) for lstm in stack] for stack in self.stacks]

        def chunk(begin: tf.Tensor, state: States, ends: States, total: Folded) -> tuple[Any, ...]:
            steps = begin + tf.range(CHUNK_STEPS)
            tokens, document = tf.gather(lanes.tokens, steps, axis=1), tf.gather(lanes.document, steps)
            embedded = self._look_up(tokens, document, moments, masks)
            states = _recur(stacks, embedded, tf.gather(lanes.position, steps), state)
            step = lanes.last_step - begin
            ends_here = ((step >= 0) & (step < CHUNK_STEPS))[:, None]
            step = tf.clip_by_value(step, 0, CHUNK_STEPS - 1)
            ends = tf.nest.map_structure(
                lambda each, end: tf.where(ends_here, pick(each, step, lanes.last_lane), end), states, ends
            )
            total = fold(total, steps, [stack[-1].output for stack in states])
            return begin + CHUNK_STEPS, tf.nest.map_structure(lambda each: each[-1], states), ends, total

        last = tf.reduce_max(lanes.last_step)
        states = [self._zero_states(rows) for rows in (lanes.document.shape[1], lanes.last_step.shape[0])]
        result = tf.while_loop(lambda begin, *_: begin <= last, chunk, (0, *states, start))
        *_, ends, total = tf.nest.map_structure(tf.stop_gradient, result)
        return ends, total

    def _look_up(
        self, tokens: tf.Tensor, document: tf.Tensor, moments: tf.Tensor, masks: tf.Tensor | None
    ) -> tf.Tensor:
        embedded = self.embedding(tokens, moments)
        return embedded if masks is None else embedded * tf.gather(masks, document, axis=1)

    def _nothing_pooled(self, lanes: Lanes) -> list[Pooled]:
        return [Pooled.empty(lanes.last_step.shape[0], self.settings.rnn_cell_size) for _ in self.directions]

    def _zero_states(self, rows: int) -> States:
        zeros = tf.zeros([rows, self.settings.rnn_cell_size])
        return [[State(zeros, zeros) for _ in stack] for stack in self.stacks]


def _recur(
    stacks: Sequence[Sequence[Recurrence]], embedded: tf.Tensor, position: tf.Tensor, initial: States
) -> States:
    states: States = []
    for inputs, stack, starts in zip(tf.unstack(embedded), stacks, initial, strict=True):
        states.append([])
        for lstm, start in zip(stack, starts, strict=True):
            states[-1].append(lstm(inputs, position > 0, start))
            inputs = states[-1][-1].output
    return states


def pick(values: tf.Tensor, step: tf.Tensor, lane: tf.Tensor) -> tf.Tensor:
    """[rows, width] out of [steps, lanes, width]."""
    return tf.gather_nd(values, tf.stack([step, lane], 1))
