"""A model's results and gradients on one batch."""

import tensorflow as tf

from advtext.data.batching import Batcher
from advtext.models.objectives import EmbeddedBatch
from advtext.models.randomness import Randomness


def differentiate(function, model, documents):
    """`function` of an embedded batch of all `documents`, and the gradients of its results' sum."""

    @tf.function(jit_compile=True, autograph=False)
    def compute(batch):
        with tf.GradientTape() as tape:
            moments = model.encoder.embedding.moments()
            result = function(EmbeddedBatch(model, model.settings, batch, moments, Randomness(0, 0)))
        gradients = tape.gradient(result, model.named_weights(), unconnected_gradients="zero")
        return result, {name: tf.convert_to_tensor(gradient) for name, gradient in gradients.items()}

    settings = model.settings
    return compute(Batcher(documents, 64, settings.num_timesteps, settings.directions, (0, 0)).draw(0)[0])
