"""The paper's classifier: ReLU layers on the LSTM's output at end-of-sequence."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from advtext.data.packing import Lanes
from advtext.models.encoder import Context, Encoder, pick
from advtext.models.randomness import Randomness, derive_seed
from advtext.settings import ModelSettings


class Classifier(keras.layers.Layer):
    """Gives one logit per class, or a single logit for two classes."""

    def __init__(self, settings: ModelSettings, counts: Sequence[int]) -> None:
        super().__init__()
        self.settings = settings
        self.encoder = Encoder(settings, counts)
        widths = [len(self.encoder.directions) * settings.rnn_cell_size]
        widths += [settings.cl_hidden_size] * settings.cl_num_layers
        widths += [1 if settings.num_classes == 2 else settings.num_classes]
        self.head = []
        for depth, width in enumerate(widths[1:]):
            initializer = keras.initializers.GlorotUniform(derive_seed(settings.seed, f"head/{depth}"))
            self.head.append(keras.layers.Dense(width, kernel_initializer=initializer))
            self.head[-1].build((None, widths[depth]))
        self.built = True

    def named_weights(self) -> dict[str, tf.Variable]:
        return self.encoder.named_weights() | {
            f"head/{depth}/{weight.name}": weight.value
            for depth, layer in enumerate(self.head)
            for weight in layer.weights
        }

    def logits(self, embedded: tf.Tensor, context: Context) -> tf.Tensor:
        """[rows, logits] in training. Rows whose text is in another shard hold nothing of use."""
        step, lane = tf.maximum(context.lanes.last_step, 0), context.lanes.last_lane
        ends = [pick(outputs, step, lane) for outputs in self.encoder.outputs(embedded, context)]
        return self._classify(ends, context.randomness)

    def predict(self, lanes: Lanes, moments: tf.Tensor) -> tf.Tensor:
        """[rows, logits] for whole documents, without dropout."""
        ends, _ = self.encoder.read(lanes, moments)
        return self._classify([stack[-1].output for stack in ends], None)

    def _classify(self, ends: list[tf.Tensor], randomness: Randomness | None) -> tf.Tensor:
        values = tf.concat(ends, 1)
        for depth, layer in enumerate(self.head):
            if depth:
                values = tf.nn.relu(values)
            if randomness:
                keep = self.settings.keep_prob_cl_hidden if depth else self.settings.keep_prob_lstm_out
                values *= randomness.dropout_mask(f"head/{depth}", values.shape, keep)
            values = layer(values)
        return values
