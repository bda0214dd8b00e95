"""ELMo (Peters et al. 2018): an encoder that also reads a learned mix of a frozen language model's layers."""

import dataclasses
from collections.abc import Sequence

import tensorflow as tf

from advtext.data.batching import Batch
from advtext.data.packing import Lanes
from advtext.layers.characters import standardized
from advtext.models.encoder import Context, Encoder
from advtext.models.randomness import Randomness
from advtext.settings import ModelSettings

FROZEN = "frozen/"


class ElmoEncoder(Encoder):
    """A token's mix needs the text on both sides of it, so a batch must hold its documents whole.

    Perturbations move the word vectors and the mix together.
    """

    def __init__(self, settings: ModelSettings, counts: Sequence[int], words: Sequence[str]) -> None:
        reader = dataclasses.replace(
            settings,
            rnn_num_layers=1,
            rnn_cell_size=settings.elmo_cell_size,
            normalize_embeddings=True,
            tie_embeddings=False,
            project_lstm=False,
            character_filters=0,
        )
        super().__init__(reader, counts, extra_inputs=2 * settings.embedding_dims)

        self.frozen = Encoder(dataclasses.replace(settings, pooling="last"), counts, words)
        self.mix = self.add_weight(name="mix", shape=(settings.rnn_num_layers + 1,), initializer="zeros")
        self.scale = self.add_weight(name="scale", shape=(1,), initializer="ones")

    def named_weights(self) -> dict[str, tf.Variable]:
        frozen = {FROZEN + name: weight for name, weight in self.pretrained_weights().items()}
        return (
            super().named_weights() | {"mix/weights": self.mix.value, "mix/scale": self.scale.value} | frozen
        )

    def pretrained_weights(self) -> dict[str, tf.Variable]:
        return self.frozen.named_weights()

    def perturbation_unit(self, moments: tf.Tensor) -> tf.Tensor:
        """A third of the inputs are word vectors of variance 1, and the others grow with the scale."""
        return tf.sqrt((1 + 2 * tf.square(self.scale[0])) / 3)

    def embed(self, batch: Batch, moments: tf.Tensor, randomness: Randomness) -> tuple[tf.Tensor, Context]:
        words, context = super().embed(batch, moments, randomness)
        lanes, shares = batch.window, tf.nn.softmax(self.mix)
        tokens, still = self.frozen.embed(
            batch, self.frozen.embedding.moments(), randomness._replace(drops=False)
        )
        forward, backward = (
            self.scale
            * tf.add_n(
                [
                    shares[depth] * tf.stop_gradient(standardized(layer))
                    for depth, layer in enumerate([first, *rest])
                ]
            )
            for first, rest in zip(tf.unstack(tokens), self.frozen.layer_outputs(tokens, still), strict=True)
        )
        in_order = tf.concat([forward, self._mirrored(backward, lanes)], 2)
        mixed = tf.stack([in_order, self._mirrored(in_order, lanes)])
        shape = [2, lanes.last_step.shape[0], mixed.shape[3]]
        mask = randomness.dropout_mask("mix", shape, self.settings.keep_prob_emb)
        return tf.concat([words, mixed * tf.gather(mask, lanes.document, axis=1)], 3), context

    def _mirrored(self, values: tf.Tensor, lanes: Lanes) -> tf.Tensor:
        """[steps, lanes, width], with each document's words in the other direction's order."""
        steps, width = lanes.document.shape
        step = tf.range(steps)[:, None]
        opposite = tf.gather(lanes.last_step, lanes.document) - 1 - lanes.position
        cell = tf.where(lanes.tokens[0] != self.eos, opposite, step) * width + tf.range(width)
        return tf.gather(tf.reshape(values, [steps * width, -1]), cell)
