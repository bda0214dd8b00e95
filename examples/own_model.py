"""Adversarial training of your own Keras model, with advtext's embedding and perturbation."""

import keras
import numpy as np
import tensorflow as tf

from advtext.layers.embedding import NormalizedEmbedding
from advtext.layers.perturbations import add_perturbation

# A toy task: does a text of 12 word ids contain word 7?
tokens = np.random.default_rng(0).integers(20, size=(512, 12))
labels = (tokens == 7).any(1).astype("float32")[:, None]

keras.utils.set_random_seed(0)
embed = NormalizedEmbedding(counts=np.bincount(tokens.ravel()), width=16)
classify = keras.Sequential(
    [keras.layers.Conv1D(16, 1, activation="relu"), keras.layers.GlobalMaxPooling1D(), keras.layers.Dense(1)]
)
model = keras.Sequential([keras.Input([None], dtype="int32"), embed, classify])
optimizer, loss_of = keras.optimizers.Adam(0.02), keras.losses.BinaryCrossentropy(from_logits=True)


@tf.function
def train_step(tokens, labels, epsilon=0.5):
    with tf.GradientTape() as tape:
        embedded = embed(tokens)
        with tf.GradientTape() as inner:
            inner.watch(embedded)
            loss = loss_of(labels, classify(embedded))
        attacked = add_perturbation(embedded, inner.gradient(loss, embedded), epsilon)
        loss += loss_of(labels, classify(attacked))
    optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)


for _ in range(100):
    train_step(tokens, labels)
model.save("own_model.keras")
accuracy = np.mean((keras.saving.load_model("own_model.keras")(tokens) > 0) == labels.astype(bool))
print(f"Accuracy on the training texts: {accuracy:.2f}")
