"""Layers against stock TensorFlow and Keras, and against their mathematical properties."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from support import assert_close

from advtext.data.candidates import CandidateSampler
from advtext.layers import lstm as lstm_module
from advtext.layers import softmax
from advtext.layers.embedding import NormalizedEmbedding
from advtext.layers.lstm import LSTM, State
from advtext.layers.perturbations import Segments, kl_divergence, scale_l2, virtual_adversarial_direction

seeds = st.integers(0, 2**31)


def normal(seed, *shape):
    return tf.constant(np.random.default_rng(seed).normal(size=shape), tf.float32)


def with_gradients(function, sources):
    @tf.function(jit_compile=True, autograph=False)
    def compute():
        with tf.GradientTape() as tape:
            value = function()
        return [value, *map(tf.convert_to_tensor, tape.gradient(value, sources))]

    return compute()


@given(st.lists(st.integers(1, 1000), min_size=5, max_size=30), seeds)
def test_embeddings_are_standard_over_the_running_text(counts, seed):
    text = np.repeat(np.arange(len(counts)), counts)
    embedded = NormalizedEmbedding(counts, 4, seed=seed % 1000)(text).numpy().astype(np.float64)
    np.testing.assert_allclose(embedded.mean(0), 0, atol=1e-4)
    np.testing.assert_allclose(embedded.var(0), 1, atol=1e-2)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("bfloat16", 3e-2)])
def test_lstm_equals_keras_cell_with_resets_and_an_initial_state(precision, tolerance, monkeypatch):
    steps, lanes, width = 11, 3, 5
    monkeypatch.setattr(lstm_module, "_MAX_STRETCH", 4)
    lstm, cell = LSTM(4, width, seed=0), keras.layers.LSTMCell(width)
    lstm.bias.assign(normal(0, 4 * width))
    cell.build((lanes, 4))
    keras_order = np.arange(4 * width).reshape(4, width)[[0, 2, 1, 3]].ravel()
    kernel = lstm.kernel.numpy()[:, keras_order]
    cell.set_weights([kernel[:4], kernel[4:], lstm.bias.numpy()[keras_order]])
    inputs, upstream = tf.Variable(normal(1, steps, lanes, 4)), normal(2, steps, lanes, width)
    initial = State(normal(3, lanes, width), normal(4, lanes, width))
    carry = normal(5, steps, lanes) > -0.7

    def stock():
        state, outputs = initial, []
        for t in range(steps):
            output, state = cell(inputs[t], [tf.where(carry[t, :, None], part, 0.0) for part in state])
            outputs.append(output)
        return tf.reduce_sum(tf.stack(outputs) * upstream)

    def ours():
        return tf.reduce_sum(lstm(inputs.read_value(), carry, initial, precision=precision).output * upstream)

    value, d_inputs, d_kernel, d_bias = with_gradients(ours, [inputs, *lstm.weights])
    d_kernel = d_kernel.numpy()[:, keras_order]
    actual = [value, d_inputs, d_kernel[:4], d_kernel[4:], d_bias.numpy()[keras_order]]
    for mine, expected in zip(actual, with_gradients(stock, [inputs, *cell.weights]), strict=True):
        assert_close(mine, expected, tolerance)


@pytest.mark.parametrize("sampled", [True, False])
def test_softmax_equals_tensorflows(sampled, monkeypatch):
    monkeypatch.setattr(softmax, "_BLOCK_LOGITS", 1)
    monkeypatch.setattr(softmax, "_MIN_BLOCK_ROWS", 128)  # Several blocks, the last one partly filled.
    counts, tokens = list(range(40, 0, -1)), 300
    layer = softmax.SampledSoftmax(counts, 6, seed=0)
    outputs, weights = tf.Variable(normal(0, tokens, 6)), tf.abs(normal(1, tokens))
    targets = tf.constant(np.random.default_rng(0).integers(40, size=tokens), tf.int32)
    words, log_chances = CandidateSampler(counts, 9, (0, 0)).draw(0)

    with tf.GradientTape() as tape:
        if sampled:
            chances = np.exp(log_chances)
            draw = (words.astype(np.int64), chances[targets][:, None], chances[words])
            losses = tf.nn.sampled_softmax_loss(
                layer.kernel.value, layer.bias.value, targets[:, None], outputs, 9, 40, sampled_values=draw
            )
        else:
            logits = outputs @ tf.transpose(layer.kernel) + layer.bias
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(targets, logits)
            assert_close(layer.negative_log_likelihood(outputs, targets), losses, 1e-5)
        expected = tf.reduce_sum(weights * losses)
    sources = [outputs, *layer.weights]
    candidates = (tf.constant(words), tf.constant(log_chances)) if sampled else None
    actual = with_gradients(lambda: layer(outputs.read_value(), targets, weights, candidates), sources)
    for mine, theirs in zip(actual, [expected, *tape.gradient(expected, sources)], strict=True):
        assert_close(mine, tf.convert_to_tensor(theirs), 1e-5)


def test_candidates_come_as_often_as_their_stated_chances():
    sampler = CandidateSampler([1000 // rank for rank in range(1, 201)], 30, (0, 0))
    draws = [sampler.draw(step) for step in range(2000)]
    assert all(len(set(draw.words)) == 30 for draw in draws)
    frequencies = np.bincount(np.concatenate([draw.words for draw in draws])) / len(draws)
    np.testing.assert_allclose(frequencies, np.mean([np.exp(d.log_chances) for d in draws], 0), atol=0.04)


@given(seeds, st.integers(-9, 30), st.floats(0.01, 100))
def test_scale_l2_keeps_the_direction_and_sets_each_documents_norm(seed, exponent, length):
    x = normal(seed, 3, 7, 4)
    expected = length * x / np.sqrt((x.numpy() ** 2).sum((1, 2), keepdims=True))
    assert_close(scale_l2(x * 10.0**exponent, length), expected)
    segments = Segments(tf.repeat(tf.range(3), 7), 3)
    assert_close(scale_l2(tf.reshape(x, [21, 4]), length, segments), tf.reshape(expected, [21, 4]))


def test_scale_l2_leaves_zero_alone():
    assert not scale_l2(tf.zeros([2, 3, 4]), 5.0).numpy().any()


@given(seeds, st.sampled_from([1, 4]), st.sampled_from([1.0, 1e4, 1e30]))
def test_kl_is_finite_never_negative_and_zero_for_equal_logits(seed, width, size):
    first, second = (normal(seed + offset, 6, width) * size for offset in range(2))
    divergence = kl_divergence(first, second).numpy()
    assert np.isfinite(divergence).all() and (divergence >= 0).all()
    assert not kl_divergence(first, first).numpy().any()


def test_power_iteration_finds_the_hessians_first_eigenvector():
    matrix, embedded = normal(0, 12, 5), normal(1, 1, 3, 4) * 0.2

    def logits(x):
        return tf.reshape(x, [1, 12]) @ matrix

    direction = virtual_adversarial_direction(
        lambda probed: kl_divergence(logits(embedded), logits(probed)),
        embedded,
        normal(2, 1, 3, 4),
        tf.ones([1, 3, 1]),
        probe_norm=1e-3,
        iterations=40,
    )
    p = tf.nn.softmax(logits(embedded))[0].numpy()
    hessian = matrix.numpy() @ (np.diag(p) - np.outer(p, p)) @ matrix.numpy().T
    cosine = scale_l2(direction, 1.0).numpy().ravel() @ np.linalg.eigh(hessian)[1][:, -1]
    assert abs(cosine) > 0.999
