"""The dropout within an encoder, drawn once for all passes over a batch."""

from collections.abc import Mapping
from typing import NamedTuple

import tensorflow as tf

from advtext.models.randomness import Randomness
from advtext.settings import ModelSettings

Place = tuple[int, int]  # Of an LSTM: its direction's number, and its depth.


class Masks(NamedTuple):
    """A document loses the same dimensions at every step. What has no mask loses nothing."""

    features: tf.Tensor | None  # [directions, rows, embedding width]
    vocabulary: tf.Tensor | None  # [words]
    hidden: Mapping[Place, tf.Tensor]  # [rows, the layer's input width]
    recurrent: Mapping[Place, tf.Tensor]  # Like the recurrent rows of its kernel.


NO_DROPOUT = Masks(None, None, {}, {})


def draw_masks(settings: ModelSettings, words: int, rows: int, randomness: Randomness) -> Masks:
    if not randomness.drops:
        return NO_DROPOUT
    draw, sides, hidden, recurrent = randomness.dropout_mask, len(settings.directions), {}, {}
    for side in range(sides):
        for depth, (inputs, cells, outputs) in enumerate(settings.layer_widths()):
            if depth and (keep := settings.keep_prob_lstm_hidden) < 1:
                hidden[side, depth] = draw(f"hidden/{side}/{depth}", [rows, inputs], keep)
            if (keep := settings.keep_prob_recurrent) < 1:
                recurrent[side, depth] = draw(f"recurrent/{side}/{depth}", [outputs, 4 * cells], keep)
    features = draw("embedding", [sides, rows, settings.embedding_dims], settings.keep_prob_emb)
    keep = settings.keep_prob_vocab
    return Masks(features, draw("vocabulary", [words], keep) if keep < 1 else None, hidden, recurrent)
