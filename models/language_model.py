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

    def __init__(
        self, settings: ModelSettings, counts: Sequence[int], words: Sequence[str] = (), documents: int = 1
    ) -> None:
        super().__init__()
        self.settings = settings
        self.encoder = Encoder(settings, counts, words)
        self.softmax = SampledSoftmax(
            target_counts(counts, documents),
            self.encoder.width,
            derive_seed(settings.seed, "softmax"),
            self.encoder.embedding.table if settings.tie_embeddings else None,
        )
        self.built = True

    def named_weights(self) -> dict[str, tf.Variable]:
        own = {} if self.settings.tie_embeddings else {"softmax/kernel": self.softmax.kernel.value}
        return self.encoder.named_weights() | own | {"softmax/bias": self.softmax.bias.value}

    def pretrained_weights(self) -> dict[str, tf.Variable]:
        return self.named_weights()

    def loss(
        self, batch: Batch, candidates: Candidates | None, moments: tf.Tensor, randomness: Randomness
    ) -> tf.Tensor:
        """This shard's part of the mean loss per word, with any AR and TAR, summed over the directions."""
        settings, window = self.settings, batch.window
        undropped = self.encoder.outputs(*self.encoder.embed(batch, moments, randomness))
        outputs = tf.stack(undropped)
        if (keep := settings.keep_prob_lm_out) < 1:
            shape = [len(undropped), window.last_step.shape[0], self.encoder.width]
            outputs *= tf.gather(randomness.dropout_mask("top", shape, keep), window.document, axis=1)
        if (keep := settings.keep_prob_lstm_out) < 1:
            outputs *= per_token(
                lambda shape: randomness.dropout_mask("outputs", shape, keep),
                window,
                settings.num_timesteps,
                self.encoder.width,
            )
        weights = tf.broadcast_to(window.has_target / tf.maximum(batch.words, 1.0), window.tokens.shape)
        loss = self.softmax(
            tf.reshape(outputs, [-1, self.encoder.width]),
            tf.reshape(window.next_tokens, [-1]),
            tf.reshape(weights, [-1]),
            candidates,
        )
        return loss + self.encoder.activity_loss(undropped, batch) if settings.limits_activity else loss

    def negative_log_likelihood(self, lanes: Lanes, moments: tf.Tensor) -> tf.Tensor:
        """The sum over whole documents and directions, under the full softmax and without dropout."""

        def score(total: tf.Tensor, steps: tf.Tensor, outputs: list[tf.Tensor]) -> tf.Tensor:
            targets = tf.gather(lanes.next_tokens, steps, axis=1)
            rows = tf.reshape(tf.stack(outputs), [-1, self.encoder.width])
            losses = self.softmax.negative_log_likelihood(rows, tf.reshape(targets, [-1]))
            losses = tf.reshape(losses, targets.shape) * tf.gather(lanes.has_target, steps)
            return total + tf.cast(tf.reduce_sum(losses), tf.float64)

        return self.encoder.read(lanes, moments, score, tf.zeros([], tf.float64))[1]
