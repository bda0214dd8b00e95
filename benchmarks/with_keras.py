"""The same model from stock keras.layers.LSTM and GradientTape, padded to the window."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from workload import Job, Padded, measure, pad

_PREFIX_STEPS = 64  # Text before a window is read in few shapes, for XLA's sake.


def scale(x: tf.Tensor, length: float) -> tf.Tensor:
    largest = tf.reduce_max(tf.abs(x), (1, 2), keepdims=True) + 1e-12
    return length * x / (largest * tf.sqrt(tf.reduce_sum((x / largest) ** 2, (1, 2), keepdims=True) + 1e-6))


class Trainer:
    def __init__(self, job: Job, xla: bool) -> None:
        self.job, self.xla, initial = job, xla, job.initial_weights()
        self.lstm = keras.layers.LSTM(job.width, return_sequences=True, return_state=True)
        self.lstm.build((None, None, job.embedding))
        order = np.arange(4 * job.width).reshape(4, -1)[[0, 2, 1, 3]].ravel()
        kernel, bias = (initial.pop(f"lstm/forward/0/{name}")[..., order] for name in ("kernel", "bias"))
        self.lstm.set_weights([kernel[: job.embedding], kernel[job.embedding :], bias])
        self.named = {name: keras.Variable(value) for name, value in initial.items()}
        self.weights = [*self.named.values(), *self.lstm.weights]  # The embedding is first.
        self.shares = tf.constant(np.array([job.counts]) / sum(job.counts), tf.float32)
        rate = keras.optimizers.schedules.ExponentialDecay(job.learning_rate, 1, job.decay)
        self.optimizer = keras.optimizers.Adam(rate, epsilon=1e-8, use_ema=True, ema_momentum=0.999)
        self.optimizer.build(self.weights)
        self.frozen_moments = self.moments() if job.kind == "inference" else None
        self.compiled = {
            name: tf.function(getattr(self, name), jit_compile=xla, reduce_retracing=not xla)
            for name in ("moments", "read", "train", "predict")
        }

    def __call__(self, batches: list[dict[str, Any]]) -> Any:
        inputs, moments = [], self.frozen_moments or self.compiled["moments"]()
        for batch in (pad(self.job, each, to_window=True) for each in batches):
            keep = 1.0 if self.job.kind == "inference" else self.job.keep
            dropout = np.float32(np.random.random((len(batch.tokens), 1, self.job.embedding)) < keep) / keep
            state = self.prefix_state(batch, moments, dropout)
            inputs.append((batch._replace(prefix=None, prefix_lengths=None), dropout, state))
        if self.job.kind == "inference":
            return self.compiled["predict"](*inputs[0], moments).numpy()
        return float(self.compiled["train"](inputs))

    def moments(self) -> tuple[tf.Tensor, tf.Tensor]:
        table = tf.convert_to_tensor(self.named["embedding"])
        mean = self.shares @ table
        return mean, tf.math.rsqrt(self.shares @ (table * table) - mean * mean + 1e-6)

    def embed(self, tokens: tf.Tensor, moments: Any, dropout: tf.Tensor) -> tf.Tensor:
        return (tf.gather(self.named["embedding"].value, tokens) - moments[0]) * moments[1] * dropout

    def prefix_state(self, batch: Padded, moments: Any, dropout: Any) -> Any:
        state = np.zeros((2, len(batch.tokens), self.job.width), np.float32)
        for begin in range(0, batch.prefix.shape[1], _PREFIX_STEPS):
            left = batch.prefix_lengths[batch.prefix_lengths > begin] - begin
            rows = min(1 << (len(left) - 1).bit_length(), len(batch.tokens))
            part = batch.prefix[:rows, begin : begin + _PREFIX_STEPS]
            tokens = np.pad(part, [(0, rows - len(part)), (0, _PREFIX_STEPS - part.shape[1])])
            mask = np.arange(_PREFIX_STEPS) < np.pad(left, (0, rows - len(left)))[:, None]
            state[:, :rows] = self.compiled["read"](tokens, mask, moments, dropout[:rows], state[:, :rows])
        return state

    def read(self, tokens: tf.Tensor, mask: tf.Tensor, moments: Any, dropout: Any, state: Any) -> tf.Tensor:
        embedded = self.embed(tokens, moments, dropout)
        return tf.stack(self.lstm(embedded, mask=mask, initial_state=tf.unstack(state, 2))[1:])

    def logits(self, embedded: tf.Tensor, batch: Padded, state: tf.Tensor) -> tf.Tensor:
        outputs, weights = self.lstm(embedded, initial_state=tf.unstack(state, 2))[0], self.named
        ends = tf.gather(outputs, batch.lengths - 1, batch_dims=1)
        hidden = tf.nn.relu(ends @ weights["head/0/kernel"] + weights["head/0/bias"])
        return (hidden @ weights["head/1/kernel"] + weights["head/1/bias"])[:, 0]

    def predict(self, batch: Padded, dropout: tf.Tensor, state: tf.Tensor, moments: Any) -> tf.Tensor:
        return self.logits(self.embed(batch.tokens, moments, dropout), batch, state)

    def cross_entropy(self, embedded: tf.Tensor, batch: Padded, state: tf.Tensor) -> tf.Tensor:
        logits = self.logits(embedded, batch, state)
        return tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(batch.labels, logits))

    def next_word_loss(self, embedded: tf.Tensor, batch: Padded, state: tf.Tensor) -> tf.Tensor:
        outputs = self.lstm(embedded, initial_state=tf.unstack(state, 2))[0]
        parts = [tf.reshape(outputs, [-1, self.job.width])]
        parts += [tf.reshape(each, [-1]) for each in (batch.targets, batch.is_word)]
        # Dropping the padding makes the shapes vary, which only XLA minds.
        outputs, targets, weights = parts if self.xla else (each[parts[2] > 0] for each in parts)
        kernel, rivals = self.named["softmax/kernel"].value, tf.constant(self.job.rivals, tf.int64)
        bias = self.named["softmax/bias"] - np.array(self.job.log_chances, np.float32)
        true = tf.reduce_sum(outputs * tf.gather(kernel, targets), 1) + tf.gather(bias, targets)
        logits = tf.matmul(outputs, tf.gather(kernel, rivals), transpose_b=True) + tf.gather(bias, rivals)
        logits = tf.concat([true[:, None], tf.where(targets[:, None] == rivals, -1e30, logits)], 1)
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.zeros_like(targets), logits)
        return tf.reduce_sum(weights * losses) / tf.reduce_sum(weights)

    def noise(self, shape: tf.TensorShape) -> tf.Tensor:
        return tf.random.normal(shape)

    def virtual_adversarial(self, embedded: tf.Tensor, batch: Padded, state: tf.Tensor) -> tf.Tensor:
        clean = tf.stop_gradient(self.logits(embedded, batch, state))
        entropy = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(tf.sigmoid(clean), clean))
        batch = batch._replace(labels=tf.sigmoid(clean))
        probe = scale(self.noise(embedded.shape) * batch.is_word[..., None], self.job.probe)
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(probe)
            divergence = self.cross_entropy(tf.stop_gradient(embedded) + probe, batch, state)
        direction = tf.stop_gradient(tape.gradient(divergence, probe))
        return self.cross_entropy(embedded + scale(direction, self.job.epsilon), batch, state) - entropy

    def train(self, inputs: list[tuple[Padded, tf.Tensor, tf.Tensor]]) -> tf.Tensor:
        (batch, dropout, state), kind = inputs[0], self.job.kind
        with tf.GradientTape(persistent=kind == "at") as tape:
            moments = self.moments()
            embedded = self.embed(batch.tokens, moments, dropout)
            loss = (self.next_word_loss if kind == "lm" else self.cross_entropy)(embedded, batch, state)
            if kind == "vat":
                batch, dropout, state = inputs[1]
                loss += self.virtual_adversarial(self.embed(batch.tokens, moments, dropout), batch, state)
        direction, *gradients = tape.gradient(loss, [embedded, *self.weights])
        if kind == "at":  # The clean backward pass serves twice.
            with tape:
                moved = embedded + scale(tf.stop_gradient(direction), self.job.epsilon)
                extra = self.cross_entropy(moved, batch, state)
            gradients = list(map(tf.add, gradients, tape.gradient(extra, self.weights)))
            loss += extra
        table, *others = map(tf.convert_to_tensor, gradients)
        self.optimizer.apply([table, *tf.clip_by_global_norm(others, 1.0)[0]], self.weights)
        return loss


def time_job(job: Job, variant: str) -> dict[str, float]:
    trainer = Trainer(job, xla=variant == "xla")
    # Every shape of prefix is compiled before the clock starts.
    for batch in (pad(job, each, to_window=True) for terms in job.batches for each in terms):
        dropout = np.ones((job.batch_size, 1, job.embedding), np.float32)
        trainer.prefix_state(batch, trainer.moments(), dropout)
    try:
        return measure(lambda step: trainer(job.batches[step]), job.steps, job.batch_size)
    except tf.errors.ResourceExhaustedError:  # Under XLA, AT at the paper's size asks for over 25 GB.
        return {"documents_per_second": 0.0, "out_of_memory": True}
