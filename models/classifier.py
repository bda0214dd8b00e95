"""ReLU layers on the LSTM's output at end-of-sequence, as in the paper, or on its pooled outputs."""

from collections.abc import Sequence
from typing import NamedTuple

import keras
import tensorflow as tf

from advtext.data.batching import Batch
from advtext.data.packing import Lanes
from advtext.layers.batch_norm import BatchNorm
from advtext.layers.pooling import Pooled
from advtext.models.elmo import ElmoEncoder
from advtext.models.encoder import Context, Encoder, pick
from advtext.models.randomness import Randomness, derive_seed
from advtext.settings import ModelSettings


class Pass(NamedTuple):
    logits: tf.Tensor
    outputs: list[tf.Tensor]  # The top LSTM's, by direction.
    head_inputs: list[tf.Tensor]  # By layer, before batch normalisation.


class Classifier(keras.layers.Layer):
    """Gives one logit per class, or a single logit for two classes."""

    def __init__(self, settings: ModelSettings, counts: Sequence[int], words: Sequence[str] = ()) -> None:
        super().__init__()
        self.settings = settings
        self.encoder = (ElmoEncoder if settings.elmo_cell_size else Encoder)(settings, counts, words)
        self._poolings = settings.pooling.split(",")
        widths = [len(self._poolings) * len(self.encoder.directions) * self.encoder.width]
        widths += [settings.cl_hidden_size] * settings.cl_num_layers
        widths += [1 if settings.num_classes == 2 else settings.num_classes]
        self.norms = [BatchNorm(width) for width in widths[:-1] if settings.cl_batch_norm]
        self.head = []
        for depth, width in enumerate(widths[1:]):
            initializer = keras.initializers.GlorotUniform(derive_seed(settings.seed, f"head/{depth}"))
            self.head.append(keras.layers.Dense(width, kernel_initializer=initializer))
            self.head[-1].build((None, widths[depth]))
        self.built = True

    def named_weights(self) -> dict[str, tf.Variable]:
        queries = {f"attention/{name}": query.value for name, query in self.encoder.queries.items()}
        return (
            self.encoder.named_weights()
            | queries
            | {
                f"head/{depth}/{weight.name}": weight.value
                for depth, layer in (*enumerate(self.head), *enumerate(self.norms))
                for weight in layer.weights
            }
        )

    def pretrained_weights(self) -> dict[str, tf.Variable]:
        return self.encoder.pretrained_weights()

    def logits(self, embedded: tf.Tensor, context: Context) -> tf.Tensor:
        """[rows, logits] in training. Rows whose text is in another shard hold nothing of use."""
        return self.forward(embedded, context).logits

    def forward(self, embedded: tf.Tensor, context: Context, at_every_token: bool = False) -> Pass:
        """`at_every_token`, its logits are [steps, lanes, logits]."""
        lanes, outputs = context.lanes, self.encoder.outputs(embedded, context)
        if at_every_token:
            features = tf.concat(outputs, 2)
        else:
            ends = [pick(each, tf.maximum(lanes.last_step, 0), lanes.last_lane) for each in outputs]
            pooled = self.encoder.pool(context.pooled, lanes, tf.range(lanes.document.shape[0]), outputs)
            features = self._features(ends, pooled)
        *head_inputs, logits = self._head(features, context if context.randomness.drops else None)
        return Pass(logits, outputs, head_inputs)

    def predict(self, lanes: Lanes, moments: tf.Tensor) -> tf.Tensor:
        """[rows, logits] for whole documents, without dropout."""
        if self.settings.elmo_cell_size:
            still = Randomness(0, tf.constant(0), drops=False)
            return self.logits(*self.encoder.embed(Batch(lanes, None, None, None), moments, still))
        ends, pooled = self.encoder.read_and_pool(lanes, moments)
        return self._head(self._features(ends.outputs, pooled), None)[-1]

    def _features(self, ends: list[tf.Tensor], pooled: list[Pooled]) -> tf.Tensor:
        views = (ends if name == "last" else [each.view(name) for each in pooled] for name in self._poolings)
        return tf.concat([each for view in views for each in view], 1)

    def _head(self, values: tf.Tensor, training: Context | None) -> list[tf.Tensor]:
        """Each layer's input, then the logits. `values` has one row a document, or one a token."""
        inputs = []
        for depth, layer in enumerate(self.head):
            inputs.append(values := tf.nn.relu(values) if depth else values)
            if self.norms:
                values = self.norms[depth](values, training.lanes.last_step >= 0 if training else None)
            if training:
                keep = self.settings.keep_prob_cl_hidden if depth else self.settings.keep_prob_lstm_out
                shape = [training.lanes.last_step.shape[0], values.shape[-1]]
                mask = training.randomness.dropout_mask(f"head/{depth}", shape, keep)
                values *= tf.gather(mask, training.lanes.document) if len(values.shape) == 3 else mask
            values = layer(values)
        return [*inputs, values]
