"""A classifier as one TensorFlow graph, from raw strings to probabilities."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from advtext.data.packing import CHUNK_STEPS, Lanes
from advtext.errors import UserError
from advtext.inference.graph_tokens import GraphTokenizer
from advtext.inference.model import Model
from advtext.layers.perturbations import log_probabilities
from advtext.layers.products import without_xla
from advtext.models import ngrams
from advtext.settings import FORWARD

_LANES = 32


class TextGraph(tf.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        settings = model.scorer.model.settings
        if model.scorer.partner or settings.elmo_cell_size or settings.character_filters:
            raise UserError(
                "An ensemble, ELMo or an embedding of characters cannot be run as a TensorFlow graph."
            )
        self.classes = tf.Variable(model.classes, trainable=False)
        self._tokenizer = GraphTokenizer(model.vocabulary.words, model.tokenization)
        scorer, classifier = model.scorer, model.scorer.model
        self._weights = [weight.value for weight in classifier.weights]
        linear = _LinearGraph(scorer.ngrams) if scorer.ngrams else None
        self._linear, (lstm_weight, ngram_weight) = linear, scorer.part_weights()
        moments, eos = scorer.moments().numpy(), classifier.encoder.eos

        def of_group(ids: tf.RaggedTensor) -> tf.Tensor:
            with without_xla():
                lanes = _lanes(ids, eos, classifier.encoder.directions)
                logits = lstm_weight * log_probabilities(classifier.predict(lanes, tf.constant(moments)))
            return logits + ngram_weight * tf.cast(linear(ids), tf.float64) if linear else logits

        def probabilities(texts: tf.Tensor) -> tf.Tensor:
            """Texts of like length run side by side. Empty ones fill the last group."""
            count = tf.size(texts)
            ids = self._tokenizer(tf.pad(texts, [[0, _LANES - count % _LANES]], constant_values=""))
            order = tf.argsort(ids.row_lengths())
            logits = tf.map_fn(
                lambda rows: of_group(tf.gather(ids, rows)),
                tf.reshape(order, [-1, _LANES]),
                fn_output_signature=tf.float64,
            )
            logits = tf.gather(
                tf.reshape(logits, [-1, len(model.classes)]), tf.math.invert_permutation(order)
            )
            return tf.cast(tf.nn.softmax(logits[:count] + np.log(scorer.class_weights or 1.0)), tf.float32)

        self.probabilities = tf.function(probabilities, [tf.TensorSpec([None], tf.string)], autograph=False)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def __call__(self, text: tf.Tensor) -> dict[str, tf.Tensor]:
        probabilities = self.probabilities(text)
        return {"label": tf.gather(self.classes, tf.argmax(probabilities, 1)), "probabilities": probabilities}


def _lanes(ids: tf.RaggedTensor, eos: int, directions: Sequence[str]) -> Lanes:
    """One document a lane."""
    lengths = tf.ensure_shape(ids.row_lengths(), [_LANES])
    steps = -(-tf.reduce_max(lengths) // CHUNK_STEPS) * CHUNK_STEPS
    forward = tf.transpose(ids.to_tensor(eos))
    forward = tf.pad(forward, [[0, steps - tf.shape(forward)[0]], [0, 0]], constant_values=eos)
    forward = tf.ensure_shape(forward, [None, _LANES])
    backward = tf.reverse_sequence(forward, lengths - 1, seq_axis=0, batch_axis=1)
    time, lane = tf.range(steps)[:, None], tf.range(_LANES)
    tokens = tf.stack([forward if name == FORWARD else backward for name in directions])
    return Lanes(tokens, tf.zeros_like(time) + lane, tf.where(time < lengths, time, 0), lengths - 1, lane)


class _LinearGraph(tf.Module):
    """`NgramModel.logits`."""

    def __init__(self, model: ngrams.NgramModel) -> None:
        super().__init__()
        self._order = int(model.order)
        self._buckets, self._weights, self._bias = (
            tf.Variable(each, trainable=False) for each in (model.buckets, model.weights, model.bias)
        )

    def __call__(self, ids: tf.RaggedTensor) -> tf.Tensor:
        row, words = ids.value_rowids(), tf.cast(ids.values + 1, tf.uint64)
        position, hashes, keys = (
            tf.range(tf.size(row)) - tf.gather(ids.row_starts(), row),
            tf.zeros_like(words),
            [],
        )
        for back in range(self._order):
            hashes = (
                hashes + tf.gather(words, tf.maximum(tf.range(tf.size(row)) - back, 0))
            ) * ngrams.MULTIPLIER
            hashes = tf.bitwise.bitwise_xor(hashes, tf.bitwise.right_shift(hashes, ngrams.MIXING_SHIFT))
            bucket = tf.cast(
                tf.bitwise.right_shift(hashes * ngrams.MULTIPLIER, 64 - ngrams.HASH_BITS), tf.int32
            )
            keys.append((row * 2**ngrams.HASH_BITS + bucket)[position >= back])
        distinct = tf.unique(tf.concat(keys, 0)).y
        row, bucket = distinct // 2**ngrams.HASH_BITS, distinct % 2**ngrams.HASH_BITS
        column = tf.minimum(tf.searchsorted(self._buckets, bucket), self._buckets.shape[0] - 1)
        weights = tf.where(
            (tf.gather(self._buckets, column) == bucket)[:, None], tf.gather(self._weights, column), 0.0
        )
        return tf.math.unsorted_segment_sqrt_n(weights, row, _LANES) + self._bias


def export(model: Model, folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise UserError(f"{folder} would be overwritten. Choose another folder.")
    graph = TextGraph(model)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        whole, options = (
            Path(scratch, "model"),
            tf.saved_model.SaveOptions(experimental_custom_gradients=False),
        )
        try:
            tf.saved_model.save(graph, str(whole), {"serving_default": graph.__call__}, options)
        except tf.errors.OpError as error:
            raise UserError(f"Could not write {folder}: {error.message.splitlines()[0]}") from None
        whole.replace(folder)
