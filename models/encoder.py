"""Embedding and LSTMs: the part that the language model hands to the classifier."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from advtext.data.batching import Batch
from advtext.data.packing import CHUNK_STEPS, Lanes
from advtext.layers.characters import CharacterEmbedding
from advtext.layers.embedding import NormalizedEmbedding, variance
from advtext.layers.lstm import LSTM, Recurrence, State
from advtext.layers.pooling import Pooled
from advtext.models.dropout import NO_DROPOUT, Masks, Place, draw_masks
from advtext.models.randomness import Randomness, derive_seed, per_token
from advtext.settings import ModelSettings

States = list[list[State]]  # By direction, then by layer.


class Context(NamedTuple):
    """What all passes over one batch share, besides its embedded text."""

    lanes: Lanes
    initial: States
    pooled: list[Pooled]  # The text before the window, by direction.
    randomness: Randomness
    precision: str
    masks: Masks


class Ends(NamedTuple):
    """Where each row's text ends."""

    states: States
    outputs: list[tf.Tensor]  # The top layer's, by direction.


class Encoder(keras.layers.Layer):
    def __init__(
        self, settings: ModelSettings, counts: Sequence[int], words: Sequence[str] = (), extra_inputs: int = 0
    ) -> None:
        """Only an embedding of characters needs `words`. A subclass may add `extra_inputs`."""
        super().__init__()
        self.settings, self.eos, self.directions = settings, len(counts) - 1, settings.directions
        seed, dims = derive_seed(settings.seed, "embedding"), settings.embedding_dims
        self.width = settings.layer_widths()[-1].outputs
        self.embedding: Any = (
            CharacterEmbedding(words, dims, settings.character_filters, seed)
            if settings.character_filters
            else NormalizedEmbedding(
                counts, dims, settings.normalize_embeddings, seed, 0.1 if settings.tie_embeddings else 1.0
            )
        )
        self.stacks = [
            [
                LSTM(
                    inputs + (0 if depth else extra_inputs),
                    cells,
                    derive_seed(settings.seed, f"{direction}/{depth}"),
                    outputs * settings.project_lstm,
                )
                for depth, (inputs, cells, outputs) in enumerate(settings.layer_widths())
            ]
            for direction in self.directions
        ]
        # For attention, by direction. At zero it is the mean.
        self.queries = {
            direction: self.add_weight(name=f"{direction}_query", shape=(self.width, 1), initializer="zeros")
            for direction in self.directions
            if "attention" in settings.pooling
        }
        self.built = True

    def named_weights(self) -> dict[str, tf.Variable]:
        """Under the names that checkpoints use."""
        return dict(self.embedding.named_weights()) | {
            f"lstm/{self.directions[side]}/{depth}/{weight.name}": weight.value
            for (side, depth), lstm in self._lstms().items()
            for weight in lstm.weights
        }

    def pretrained_weights(self) -> dict[str, tf.Variable]:
        """Those that a language model supplies, under its names."""
        return self.named_weights()

    def uses_moments(self) -> bool:
        settings = self.settings
        return not settings.character_filters and (settings.normalize_embeddings or settings.tie_embeddings)

    def perturbation_unit(self, moments: tf.Tensor) -> tf.Tensor | float:
        """What an epsilon of 1 stands for. It grows with the embedding, so that growing gains nothing."""
        if self.settings.tie_embeddings and not self.settings.normalize_embeddings:
            return tf.sqrt(tf.reduce_mean(variance(moments)) + 1e-12)
        return 1.0

    def embed(self, batch: Batch, moments: tf.Tensor, randomness: Randomness) -> tuple[tf.Tensor, Context]:
        """The window after dropout, [directions, steps, lanes, width], and the state that it starts from."""
        window, settings = batch.window, self.settings
        masks = draw_masks(settings, self.eos + 1, window.last_step.shape[0], randomness)
        if batch.prefix is None:
            initial, pooled = self._zero_states(window.document.shape[1]), self._nothing_pooled(window)
        else:
            ends, pooled = self.read_and_pool(batch.prefix, moments, masks, settings.precision)
            initial = tf.nest.map_structure(lambda end: tf.gather(end, window.document[0]), ends.states)
        embedded = self._look_up(window.tokens, window.document, moments, masks)
        if (keep := settings.keep_prob_word) < 1 and randomness.drops:
            draw = functools.partial(randomness.dropout_mask, "words", keep=keep)
            # Times `keep`, so that the words that survive stay as they are.
            embedded *= keep * per_token(draw, window, settings.num_timesteps, 1)
        return embedded, Context(window, initial, pooled, randomness, settings.precision, masks)

    def outputs(self, embedded: tf.Tensor, context: Context) -> list[tf.Tensor]:
        """The top layer's [steps, lanes, width], for each direction."""
        return [stack[-1] for stack in self.layer_outputs(embedded, context)]

    def layer_outputs(self, embedded: tf.Tensor, context: Context) -> list[list[tf.Tensor]]:
        """By direction, then by layer."""
        lanes, masks, every = context.lanes, context.masks, self.settings.bptt_steps
        options = {"precision": context.precision, "cut": lanes.position % every == 0 if every else None}
        layers = {
            place: functools.partial(lstm.__call__, dropout=masks.recurrent.get(place), **options)
            for place, lstm in self._lstms().items()
        }
        return self._recur(layers, embedded, lanes.document, lanes.position, context.initial, masks)[1]

    def activity_loss(self, outputs: list[tf.Tensor], batch: Batch) -> tf.Tensor:
        """This shard's part of AR and TAR (Merity et al. 2018), per word and summed over the directions."""
        values, is_word = tf.stack(outputs), self.is_word(batch.window.tokens)
        follows = is_word[:, 1:] * tf.cast(batch.window.position[1:] > 0, tf.float32)
        sizes = tf.reduce_sum(is_word * tf.reduce_mean(tf.square(values), 3))
        changes = tf.reduce_sum(follows * tf.reduce_mean(tf.square(values[:, 1:] - values[:, :-1]), 3))
        total = self.settings.activation_coeff * sizes + self.settings.temporal_coeff * changes
        return total / tf.maximum(batch.words, 1.0)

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
            pooled.add(each, row, self.settings.pooling, self.queries.get(direction))
            for direction, pooled, each in zip(self.directions, so_far, outputs, strict=True)
        ]

    def read_and_pool(
        self, lanes: Lanes, moments: tf.Tensor, masks: Masks = NO_DROPOUT, precision: str = "float32"
    ) -> tuple[Ends, list[Pooled]]:
        def fold(so_far: list[Pooled], steps: tf.Tensor, outputs: list[tf.Tensor]) -> list[Pooled]:
            return self.pool(so_far, lanes, steps, outputs)

        return self.read(lanes, moments, fold, self._nothing_pooled(lanes), masks, precision)

    def read[Folded](
        self,
        lanes: Lanes,
        moments: tf.Tensor,
        fold: Callable[[Folded, tf.Tensor, list[tf.Tensor]], Folded],
        start: Folded,
        masks: Masks = NO_DROPOUT,
        precision: str = "float32",
    ) -> tuple[Ends, Folded]:
        """Reads text of any length without gradients, a chunk at a time and only as far as it goes.

        Returns the rows' ends, and `start` after each chunk's `fold(so far, steps, top outputs)`.
        """
        layers = {
            place: lstm.without_gradients(precision, masks.recurrent.get(place))
            for place, lstm in self._lstms().items()
        }

        def chunk(begin: tf.Tensor, state: States, ends: Ends, total: Folded) -> tuple[Any, ...]:
            steps = begin + tf.range(CHUNK_STEPS)
            tokens, document = tf.gather(lanes.tokens, steps, axis=1), tf.gather(lanes.document, steps)
            embedded = self._look_up(tokens, document, moments, masks)
            states, outputs = self._recur(
                layers, embedded, document, tf.gather(lanes.position, steps), state, masks
            )
            tops, step = [stack[-1] for stack in outputs], lanes.last_step - begin
            ends_here = ((step >= 0) & (step < CHUNK_STEPS))[:, None]
            step = tf.clip_by_value(step, 0, CHUNK_STEPS - 1)
            ends = tf.nest.map_structure(
                lambda each, end: tf.where(ends_here, pick(each, step, lanes.last_lane), end),
                Ends(states, tops),
                ends,
            )
            total = fold(total, steps, tops)
            return begin + CHUNK_STEPS, tf.nest.map_structure(lambda each: each[-1], states), ends, total

        last, rows = tf.reduce_max(lanes.last_step), lanes.last_step.shape[0]
        ends = Ends(self._zero_states(rows), [tf.zeros([rows, self.width]) for _ in self.directions])
        first = (0, self._zero_states(lanes.document.shape[1]), ends, start)
        *_, ends, total = tf.nest.map_structure(
            tf.stop_gradient, tf.while_loop(lambda begin, *_: begin <= last, chunk, first)
        )
        return ends, total

    def _lstms(self) -> dict[Place, LSTM]:
        return {
            (side, depth): lstm for side, stack in enumerate(self.stacks) for depth, lstm in enumerate(stack)
        }

    def _look_up(self, tokens: tf.Tensor, document: tf.Tensor, moments: tf.Tensor, masks: Masks) -> tf.Tensor:
        embedded = self.embedding(tokens, moments)
        if masks.vocabulary is not None:
            embedded *= tf.gather(masks.vocabulary, tokens)[..., None]
        return embedded if masks.features is None else embedded * tf.gather(masks.features, document, axis=1)

    def _recur(
        self,
        layers: Mapping[Place, Recurrence],
        embedded: tf.Tensor,
        document: tf.Tensor,
        position: tf.Tensor,
        initial: States,
        masks: Masks,
    ) -> tuple[States, list[list[tf.Tensor]]]:
        states: States = [[] for _ in self.stacks]
        outputs: list[list[tf.Tensor]] = [[] for _ in self.stacks]
        for side, inputs in enumerate(tf.unstack(embedded)):
            for depth, lstm in enumerate(self.stacks[side]):
                mask = masks.hidden.get((side, depth))
                dropped = inputs if mask is None else inputs * tf.gather(mask, document)
                states[side].append(layers[side, depth](dropped, position > 0, initial[side][depth]))
                output = lstm.project(states[side][-1].output)
                inputs = output + inputs if depth and self.settings.project_lstm else output
                outputs[side].append(inputs)
        return states, outputs

    def _nothing_pooled(self, lanes: Lanes) -> list[Pooled]:
        return [Pooled.empty(lanes.last_step.shape[0], self.width) for _ in self.directions]

    def _zero_states(self, rows: int) -> States:
        return [[State(*[tf.zeros([rows, lstm.width])] * 2) for lstm in stack] for stack in self.stacks]


def pick(values: tf.Tensor, step: tf.Tensor, lane: tf.Tensor) -> tf.Tensor:
    """[rows, width] out of [steps, lanes, width]."""
    return tf.gather_nd(values, tf.stack([step, lane], 1))
