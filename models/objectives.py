"""One short function per objective. Each returns its losses by name."""

import functools
from collections.abc import Callable

import tensorflow as tf

from advtext.data.batching import Batch
from advtext.layers.gradients import with_known_gradients
from advtext.layers.perturbations import (
    Segments,
    add_perturbation,
    kl_divergence,
    log_probabilities,
    virtual_adversarial_direction,
)
from advtext.models.classifier import Classifier, Pass
from advtext.models.randomness import Randomness, per_token
from advtext.settings import ClassifierSettings

Losses = dict[str, tf.Tensor]


class EmbeddedBatch:
    """A shard of a batch, embedded once. Its losses are its part of the mean over the whole batch."""

    def __init__(
        self,
        model: Classifier,
        settings: ClassifierSettings,
        batch: Batch,
        moments: tf.Tensor,
        randomness: Randomness,
    ) -> None:
        self.model, self.settings, self._batch, self._labels = model, settings, batch, batch.labels
        self.unit = model.encoder.perturbation_unit(moments)
        self.embedded, self._context = model.encoder.embed(batch, moments, randomness)
        directions, rows = len(model.encoder.directions), batch.labels.shape[0]
        self._weights = tf.cast(batch.window.last_step >= 0, tf.float32) / rows
        self.mask = model.encoder.is_word(batch.window.tokens)[..., None]
        # Each direction of each document gets a perturbation of its own.
        ids = batch.window.document + rows * tf.range(directions)[:, None, None]
        self.segments = Segments(ids, directions * rows)

    def logits(self, embedded: tf.Tensor, exact: bool = False) -> tf.Tensor:
        return self.model.logits(
            embedded, self._context._replace(precision="float32") if exact else self._context
        )

    def cross_entropy(self, embedded: tf.Tensor) -> tf.Tensor:
        return self.supervised(embedded)[0]

    def supervised(self, embedded: tf.Tensor) -> tuple[tf.Tensor, Pass]:
        """The cross-entropy, and the pass that gave it."""
        done = self.model.forward(embedded, self._context, at_every_token=self.settings.label_gain)
        if not self.settings.label_gain:
            return _cross_entropy(done.logits, self._labels, self._weights), done
        # A token's weight is its position, scaled so that a document's weights add up to its own.
        lanes = self._context.lanes
        row, gain = tf.reshape(lanes.document, [-1]), tf.cast(tf.reshape(lanes.position, [-1]), tf.float32)
        totals = tf.math.unsorted_segment_sum(gain, row, self._weights.shape[0])
        weights = gain * tf.gather(self._weights / tf.maximum(totals, 1.0), row)
        logits = tf.reshape(done.logits, [row.shape[0], -1])
        return _cross_entropy(logits, tf.gather(self._labels, row), weights), done

    def tracking(self, clean: Pass) -> tf.Tensor | float:
        """0, with the gradients that keep batch normalisation's statistics up to date."""
        layers = zip(self.model.norms, clean.head_inputs, strict=False)
        return sum(norm.tracking(values, self._weights) for norm, values in layers)

    def activity(self, done: Pass) -> Losses:
        if not self.settings.limits_activity:
            return {}
        return {"activity": self.model.encoder.activity_loss(done.outputs, self._batch)}

    def entropy(self, logits: tf.Tensor) -> tf.Tensor:
        predicted = log_probabilities(logits)
        return -tf.reduce_sum(self._weights[:, None] * tf.cast(tf.exp(predicted) * predicted, tf.float32))

    def divergence(self, clean_logits: tf.Tensor, embedded: tf.Tensor, exact: bool = False) -> tf.Tensor:
        return tf.reduce_sum(self._weights * kl_divergence(clean_logits, self.logits(embedded, exact)))

    def noise(self) -> tf.Tensor:
        draw = functools.partial(self._context.randomness.normal, "noise")
        return per_token(draw, self._context.lanes, self.settings.num_timesteps, self.embedded.shape[-1])

    def virtual_direction(self) -> tuple[tf.Tensor, tf.Tensor]:
        """The clean logits, and the direction in which they change fastest."""
        # The probe is smaller than bfloat16's rounding error, so it and its baseline run in float32.
        clean_logits = self.logits(self.embedded, exact=True)
        return clean_logits, virtual_adversarial_direction(
            lambda probed: self.divergence(clean_logits, probed, exact=True),
            self.embedded,
            self.noise(),
            self.mask,
            self.settings.small_constant_for_finite_diff * self.unit,
            self.settings.num_power_iteration,
            self.segments,
        )

    def perturbed(self, direction: tf.Tensor) -> tf.Tensor:
        epsilon = self.settings.perturb_norm_length * self.unit
        if warmup := self.settings.perturb_warmup_steps:
            epsilon *= tf.minimum(tf.cast(self._context.randomness.step, tf.float32) / warmup, 1.0)
        return add_perturbation(self.embedded, direction, epsilon, self.segments)


def _cross_entropy(logits: tf.Tensor, labels: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    predicted = log_probabilities(logits)
    if labels.dtype.is_floating:
        likelihoods = tf.reduce_sum(tf.cast(labels, tf.float64) * predicted, 1)
    else:
        likelihoods = tf.gather(predicted, labels, batch_dims=1)
    return -tf.reduce_sum(weights * tf.cast(likelihoods, tf.float32))


def plain(batch: EmbeddedBatch) -> Losses:
    loss, done = batch.supervised(batch.embedded)
    return {"cross_entropy": loss + batch.tracking(done)} | batch.activity(done)


def random_labelled(batch: EmbeddedBatch) -> Losses:
    return plain(batch) | {"random": batch.cross_entropy(batch.perturbed(batch.noise() * batch.mask))}


def adversarial(batch: EmbeddedBatch) -> Losses:
    """The clean backward pass gives both the direction and the clean loss's gradients.

    So AR and TAR are taken on the perturbed pass, where they need no backward pass of their own.
    """
    after_embedding = ("lstm/", "attention/", "head/")
    weights = [
        weight for name, weight in batch.model.named_weights().items() if name.startswith(after_embedding)
    ]
    sources = [batch.embedded, *weights]
    with tf.GradientTape() as tape:
        tape.watch(batch.embedded)
        loss, clean = batch.supervised(batch.embedded)
    gradients = tape.gradient(loss, sources, unconnected_gradients="zero")
    attacked_loss, attacked = batch.supervised(batch.perturbed(gradients[0]))
    return {
        "cross_entropy": with_known_gradients(loss, sources, gradients) + batch.tracking(clean),
        "adversarial": attacked_loss,
    } | batch.activity(attacked)


def random_unlabelled(batch: EmbeddedBatch) -> Losses:
    perturbed = batch.perturbed(batch.noise() * batch.mask)
    return {"random": batch.divergence(batch.logits(batch.embedded), perturbed)}


def virtual_adversarial(batch: EmbeddedBatch) -> Losses:
    clean_logits, direction = batch.virtual_direction()
    losses = {"virtual_adversarial": batch.divergence(clean_logits, batch.perturbed(direction))}
    return losses | ({"entropy": batch.entropy(clean_logits)} if batch.settings.entropy_coeff else {})


Objective = Callable[[EmbeddedBatch], Losses]

# For each method, its objective on a labelled batch, and on a second batch from all the training text.
METHODS: dict[str, tuple[Objective, Objective | None]] = {
    "none": (plain, None),
    "rp": (random_labelled, None),
    "vrp": (plain, random_unlabelled),
    "at": (adversarial, None),
    "vat": (plain, virtual_adversarial),
    "atvat": (adversarial, virtual_adversarial),
}


def total_loss(losses: Losses, settings: ClassifierSettings) -> tf.Tensor:
    weights = {"cross_entropy": 1.0, "activity": 1.0, "entropy": settings.entropy_coeff}
    return tf.add_n([loss * weights.get(name, settings.adv_reg_coeff) for name, loss in losses.items()])
