"""Next-word prediction, in one direction or both."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from advtext.data.batching import Batch
from advtext.data.candidates import Candidates
from advtext.data.packing import Lanes
from advtext.layers.softmax import SampledSoftmax
from advtext.models.encoder import Encoder
from advtext.models.randomness import Randomness, derive_seed, per_token
from advtext.settings import ModelSettings


def target_counts(counts: Sequence[int], documents: int) -> list[int]:
    """How often each word is predicted. The vocabulary counts end-of-sequence once, not once a document."""
    return [*counts[:-1], documents]


class LanguageModel(keras.layers.Layer):
    """The directions share the embedding and the softmax."""

    def __init__(self, settings: ModelSettings, counts: Sequence[int], documents: int = 1) -> None:
        super().__init__()
        self.settings = settings
        self.encoder = Encoder(settings, counts)
        self.softmax = SampledSoftmax(
            target_counts(counts, documents), settings.rnn_cell_size, derive_seed(settings.seed, "softmax")
        )
        self.built = True

    def named_weights(self) -> dict[str, tf.Variable]:
        return self.encoder.named_weights() | {
            f"softmax/{each.name}": each.value for each in self.softmax.weights
        }

    def loss(
        self, batch: Batch, candidates: Candidates | None, moments: tf.Tensor, randomness: Randomness
    ) -> tf.Tensor:
        """This shard's part of the mean loss per word, summed over the directions."""
        settings, window = self.settings, batch.window
        outputs = tf.stack(self.encoder.outputs(*self.encoder.embed(batch, moments, randomness)))
        if (keep := settings.keep_prob_lstm_out) < 1:
            outputs *= per_token(
                lambda shape: randomness.dropout_mask("outputs", shape, keep),
                window,
                settings.num_timesteps,
                settings.rnn_cell_size,
            )
        weights = tf.broadcast_to(window.has_target / tf.maximum(batch.words, 1.0), window.tokens.shape)
        return self.softmax(
            tf.reshape(outputs, [-1, settings.rnn_cell_size]),
            tf.reshape(window.next_tokens, [-1]),
            tf.reshape(weights, [-1]),
            candidates,
        )

    def negative_log_likelihood(self, lanes: Lanes, moments: tf.Tensor) -> tf.Tensor:
        """The sum over whole documents and directions, under the full softmax and without dropout."""

        def score(total: tf.Tensor, steps: tf.Tensor, outputs: list[tf.Tensor]) -> tf.Tensor:
            targets = tf.gather(lanes.next_tokens, steps, axis=1)
            rows = tf.reshape(tf.stack(outputs), [-1, self.settings.rnn_cell_size])
            losses = self.softmax.negative_log_likelihood(rows, tf.reshape(targets, [-1]))
            losses = tf.reshape(losses, targets.shape) * tf.gather(lanes.has_target, steps)
            return total + tf.cast(tf.reduce_sum(losses), tf.float64)

        return self.encoder.read(lanes, moments, score, tf.zeros([], tf.float64))[1]
