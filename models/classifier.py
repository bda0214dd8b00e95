"""ReLU layers on the LSTM's output at end-of-sequence, as in the paper, or on its pooled outputs."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from advtext.data.packing import Lanes
from advtext.layers.pooling import Pooled
from advtext.models.encoder import Context, Encoder, pick
from advtext.models.randomness import Randomness, derive_seed
from advtext.settings import ModelSettings


class Classifier(keras.layers.Layer):
    """Gives one logit per class, or a single logit for two classes."""

    def __init__(self, settings: ModelSettings, counts: Sequence[int]) -> None:
        super().__init__()
        self.settings = settings
        self.encoder = Encoder(settings, counts)
        self._poolings = settings.pooling.split(",")
        widths = [len(self._poolings) * len(self.encoder.directions) * settings.rnn_cell_size]
        widths += [settings.cl_hidden_size] * settings.cl_num_layers
        widths += [1 if settings.num_classes == 2 else settings.num_classes]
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
                for depth, layer in enumerate(self.head)
                for weight in layer.weights
            }
        )

    def logits(self, embedded: tf.Tensor, context: Context) -> tf.Tensor:
        """[rows, logits] in training. Rows whose text is in another shard hold nothing of use."""
        lanes, outputs = context.lanes, self.encoder.outputs(embedded, context)
        ends = [pick(each, tf.maximum(lanes.last_step, 0), lanes.last_lane) for each in outputs]
        pooled = self.encoder.pool(context.pooled, lanes, tf.range(lanes.document.shape[0]), outputs)
        return self._classify(ends, pooled, context.randomness)

    def logits_at_every_token(self, embedded: tf.Tensor, context: Context) -> tf.Tensor:
        """[steps, lanes, logits]"""
        outputs = tf.concat(self.encoder.outputs(embedded, context), 2)
        return self._head(outputs, context.randomness, context.lanes)

    def predict(self, lanes: Lanes, moments: tf.Tensor) -> tf.Tensor:
        """[rows, logits] for whole documents, without dropout."""
        ends, pooled = self.encoder.read_and_pool(lanes, moments)
        return self._classify([stack[-1].output for stack in ends], pooled, None)

    def _classify(
        self, ends: list[tf.Tensor], pooled: list[Pooled], randomness: Randomness | None
    ) -> tf.Tensor:
        views = {
            "last": ends,
            "max": [each.largest for each in pooled],
            "mean": [each.mean() for each in pooled],
            "attention": [each.attended_mean() for each in pooled],
        }
        return self._head(tf.concat([each for name in self._poolings for each in views[name]], 1), randomness)

    def _head(
        self, values: tf.Tensor, randomness: Randomness | None, lanes: Lanes | None = None
    ) -> tf.Tensor:
        """`values` has one row a document or, with `lanes`, one a token."""
        for depth, layer in enumerate(self.head):
            if depth:
                values = tf.nn.relu(values)
            if randomness:
                keep = self.settings.keep_prob_cl_hidden if depth else self.settings.keep_prob_lstm_out
                rows = (lanes.last_step if lanes else values).shape[0]
                mask = randomness.dropout_mask(f"head/{depth}", [rows, values.shape[-1]], keep)
                values *= tf.gather(mask, lanes.document) if lanes else mask
            values = layer(values)
        return values
