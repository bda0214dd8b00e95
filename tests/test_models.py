"""Properties of whole models, and plain NumPy versions of them."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf
from differentiation import differentiate
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BOTH, assert_close, documents_of

from advtext.data.batching import Batcher
from advtext.models import objectives
from advtext.models.classifier import Classifier
from advtext.models.language_model import LanguageModel
from advtext.models.randomness import Randomness
from advtext.settings import ClassifierSettings
from advtext.training.probing import Probe
from advtext.training.scoring import Scorer
from advtext.training.step import as_tensors

COUNTS, EOS = [*range(20, 0, -1), 1], 20
SETTINGS = ClassifierSettings(
    data_dir="unused",
    train_dir="unused",
    embedding_dims=5,
    rnn_cell_size=6,
    rnn_num_layers=2,
    bidir_lstm=True,
    num_classes=3,
    num_timesteps=8,
    keep_prob_emb=1.0,
)
ONE_LSTM = dataclasses.replace(SETTINGS, rnn_num_layers=1, bidir_lstm=False)  # Quicker to compile.
POOLED = dataclasses.replace(SETTINGS, pooling="last,max,min,mean,cube,attention")
ROWS = [np.random.default_rng(n).integers(EOS, size=n).tolist() for n in (0, 1, 3, 7, 8, 9, 20, 70)]
DOCUMENTS = documents_of(ROWS, EOS, [0, 1, 2, 0, 1, 2, 0, 1])
DROPOUT = {"keep_prob_emb": 0.5, "keep_prob_lstm_out": 0.8, "keep_prob_cl_hidden": 0.8}


def log_softmax(logits):
    return logits - np.log(np.exp(logits).sum(-1, keepdims=True))


def plain_outputs(model, words):
    """The weights, and each direction's text and top outputs, for one document on its own."""
    weights = {name: weight.numpy().astype(np.float64) for name, weight in model.named_weights().items()}
    table = weights["embedding"] - np.average(weights["embedding"], 0, COUNTS)
    table /= np.sqrt(np.average(table**2, 0, COUNTS) + 1e-6)
    results = []
    for direction, text in (("forward", [*words, EOS]), ("backward", [*words[::-1], EOS])):
        values = table[text]
        for depth in range(2):
            kernel, bias = (weights[f"lstm/{direction}/{depth}/{name}"] for name in ("kernel", "bias"))
            output, cell, outputs = np.zeros(6), 0, []
            for value in values:
                i, j, f, o = np.split(np.concatenate([value, output]) @ kernel + bias, 4)
                cell = cell / (1 + np.exp(-f)) + np.tanh(j) / (1 + np.exp(-i))
                output = np.tanh(cell) / (1 + np.exp(-o))
                outputs.append(output)
            values = np.array(outputs)
        results.append((text, values))
    return weights, results


def plain_prediction(model, words):
    weights, results = plain_outputs(model, words)
    views = {
        "last": lambda each, _: each[-1],
        "max": lambda each, _: each.max(0),
        "min": lambda each, _: each.min(0),
        "cube": lambda each, _: np.cbrt(np.mean(each**3, 0)),
        "mean": lambda each, _: each.mean(0),
        "attention": lambda each, name: (
            np.exp(log_softmax(np.tanh(each) @ weights[f"attention/{name}"][:, 0])) @ each
        ),
    }
    poolings = model.settings.pooling.split(",")
    by_direction = list(zip(("forward", "backward"), results, strict=True))
    ends = [views[name](outputs, direction) for name in poolings for direction, (_, outputs) in by_direction]
    return plain_head(weights, np.concatenate(ends))


def plain_head(weights, ends):
    hidden = np.maximum(ends @ weights["head/0/kernel"] + weights["head/0/bias"], 0)
    return log_softmax(hidden @ weights["head/1/kernel"] + weights["head/1/bias"])


def with_long_memory(model):
    """Large weights and open forget gates, so that a document's start matters at its end."""
    for name, weight in model.named_weights().items():
        if name.startswith("lstm"):
            weight.assign(weight * 2 if name.endswith("kernel") else np.repeat([0.0, 0.0, 3.0, 0.0], 6))
        elif name.startswith("attention"):
            weight.assign(np.linspace(-9, 9, 6)[:, None])
    return model


def on_batch(function, model, documents=DOCUMENTS):
    return differentiate(function, model, documents)


@pytest.fixture(scope="module")
def scored():
    model = with_long_memory(Classifier(dataclasses.replace(POOLED, **DROPOUT), COUNTS))
    return model, [Scorer(model, batch_size) for batch_size in (1, 9)]


@settings(max_examples=15)
@given(st.lists(st.lists(st.integers(0, EOS - 1), max_size=70), min_size=9, max_size=14))
def test_a_prediction_depends_on_neither_padding_nor_neighbours_nor_dropout(scored, rows):
    model, scorers = scored
    expected = [plain_prediction(model, row) for row in rows]
    for scorer in scorers:
        assert_close(scorer.log_probabilities(documents_of(rows, EOS)), expected)


@pytest.mark.parametrize("chosen", [SETTINGS, POOLED], ids=["last", "pooled"])
def test_training_sees_a_long_document_from_its_start(chosen):
    model = with_long_memory(Classifier(chosen, COUNTS))
    logits, _ = on_batch(lambda batch: batch.logits(batch.embedded), model)
    assert_close(log_softmax(logits.numpy()), [plain_prediction(model, row) for row in ROWS])
    assert np.abs(plain_prediction(model, ROWS[-1]) - plain_prediction(model, ROWS[-1][-7:])).max() > 1e-2


def test_gradients_cover_the_window_only():
    model = with_long_memory(Classifier(dataclasses.replace(SETTINGS, normalize_embeddings=False), COUNTS))
    _, gradients = on_batch(objectives.plain, model, documents_of([list(range(20))], EOS))
    moved = np.flatnonzero(gradients["embedding"].numpy().any(1)).tolist()
    assert moved == [*range(7), *range(13, 21)]  # The last 8 tokens of each direction.


def test_each_direction_of_each_document_moves_by_epsilon_and_loses_the_same_dimensions_throughout():
    model = Classifier(dataclasses.replace(SETTINGS, **DROPOUT), COUNTS)

    def parts(batch):
        noise = batch.perturbed(batch.noise() * batch.mask) - batch.embedded
        return batch.embedded, noise, tf.cast(batch.segments.ids, tf.float32), batch.mask[..., 0]

    embedded, noise, ids, is_word = (each.numpy() for each in on_batch(parts, model)[0])
    assert not noise[is_word == 0].any()
    patterns = set()
    for segment in np.unique(ids[is_word == 1]):
        here = (ids == segment) & (is_word == 1)
        assert np.linalg.norm(noise[here]) == pytest.approx(SETTINGS.perturb_norm_length, 1e-4)
        (pattern,) = {tuple(token == 0) for token in embedded[here]}
        patterns.add(pattern)
    assert len(patterns) > 5


def test_soft_labels_and_entropy_follow_their_definitions():
    model = with_long_memory(
        Classifier(dataclasses.replace(POOLED, entropy_coeff=1.0, adv_training_method="vat"), COUNTS)
    )
    targets = np.random.default_rng(0).dirichlet([1, 1, 1], len(ROWS)).astype(np.float32)
    losses, _ = on_batch(
        lambda batch: objectives.plain(batch) | objectives.virtual_adversarial(batch),
        model,
        dataclasses.replace(DOCUMENTS, labels=targets),
    )
    predicted = np.array([plain_prediction(model, row) for row in ROWS])
    assert_close(losses["cross_entropy"], -(targets * predicted).sum(1).mean())
    assert_close(losses["entropy"], -(np.exp(predicted) * predicted).sum(1).mean())


def test_epsilon_warms_up_and_dropped_words_vanish_whole():
    changes = {"perturb_warmup_steps": 8, "perturb_norm_length": 4.0, "keep_prob_word": 0.5}
    model = Classifier(dataclasses.replace(SETTINGS, **changes), COUNTS)
    (batch,) = as_tensors(Batcher(DOCUMENTS.take([4]), 1, 9, BOTH, (0, 0)).draw(0))
    moments, whole = model.encoder.embedding.moments(), model.encoder.embedding(batch.window.tokens).numpy()
    for step, epsilon in ((0, 0), (2, 1), (8, 4), (100, 4)):
        embedded = objectives.EmbeddedBatch(model, model.settings, batch, moments, Randomness(0, step))
        moved = embedded.perturbed(embedded.noise()) - embedded.embedded
        assert np.linalg.norm(moved[0]) == pytest.approx(epsilon, 1e-4)
        kept = embedded.embedded.numpy().any(-1, keepdims=True)
        assert 0 < kept.mean() < 1
        assert_close(embedded.embedded, whole * kept)


def test_bfloat16_leaves_vats_probe_in_float32():
    def probe(batch):
        moved = batch.embedded + 1e-3 * batch.noise()
        return [batch.logits(moved, exact) - batch.logits(batch.embedded, exact) for exact in (True, False)]

    short = DOCUMENTS.take(np.arange(4))
    (expected, _), (exact, rounded) = (
        on_batch(probe, Classifier(dataclasses.replace(ONE_LSTM, precision=precision), COUNTS), short)[0]
        for precision in ("float32", "bfloat16")
    )
    assert_close(exact, expected, 1e-3)
    assert np.abs(rounded - expected).max() > 0.05 * np.abs(expected).max()


def all_losses(batch):
    random = {"random_kl": objectives.random_unlabelled(batch)["random"], **objectives.random_labelled(batch)}
    return random | objectives.adversarial(batch) | objectives.virtual_adversarial(batch)


def test_epsilon_zero_changes_nothing_with_dropout_on():
    model = Classifier(
        dataclasses.replace(SETTINGS, rnn_num_layers=1, perturb_norm_length=0.0, **DROPOUT), COUNTS
    )
    losses = {name: float(loss) for name, loss in on_batch(all_losses, model)[0].items()}
    assert [losses["virtual_adversarial"], losses["random_kl"]] == pytest.approx([0, 0], abs=1e-12)
    assert [losses["adversarial"], losses["random"]] == pytest.approx([losses["cross_entropy"]] * 2, 1e-6)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("scale", [0.0, 1e8], ids=["zero_gradients", "saturated_logits"])
def test_losses_and_gradients_stay_finite(classes, scale):
    model = Classifier(dataclasses.replace(ONE_LSTM, num_classes=classes), COUNTS)
    model.head[-1].kernel.assign(model.head[-1].kernel * scale)
    results = on_batch(all_losses, model, dataclasses.replace(DOCUMENTS, labels=DOCUMENTS.labels % classes))
    assert all(np.isfinite(each).all() for each in tf.nest.flatten(results))


@pytest.mark.parametrize("autoencoder", [False, True])
def test_perplexity_and_training_loss_are_those_of_the_full_softmax(autoencoder):
    chosen = dataclasses.replace(SETTINGS, num_timesteps=150, use_seq2seq_autoencoder=autoencoder)
    model, losses = with_long_memory(LanguageModel(chosen, COUNTS)), []
    for row in ROWS:
        weights, results = plain_outputs(model, [*row, EOS, *row] if autoencoder else row)
        for text, outputs in results:
            predictions = log_softmax(outputs @ weights["softmax/kernel"].T + weights["softmax/bias"])
            losses += [-predictions[t, target] for t, target in enumerate(text[1:])][autoencoder * len(row) :]
    assert Scorer(model, 3).metrics(DOCUMENTS)["perplexity"] == pytest.approx(np.exp(np.mean(losses)), 1e-4)
    (batch,) = Batcher(
        DOCUMENTS.twice() if autoencoder else DOCUMENTS, 64, 150, BOTH, (0, 0), language_model=True
    ).draw(0)
    loss = tf.function(model.loss, jit_compile=True, autograph=False)
    assert_close(loss(batch, None, model.encoder.embedding.moments(), Randomness(0, 0)), 2 * np.mean(losses))


def test_label_gain_weighs_each_tokens_loss_by_its_position():
    model, expected = with_long_memory(Classifier(dataclasses.replace(SETTINGS, label_gain=True), COUNTS)), []
    for row, label in zip(ROWS[1:], DOCUMENTS.labels[1:], strict=True):
        weights, results = plain_outputs(model, row)
        losses = -plain_head(weights, np.concatenate([outputs for _, outputs in results], 1))[:, label]
        expected.append(np.average(losses[-8:], weights=np.arange(len(losses))[-8:]))
    losses, _ = on_batch(objectives.plain, model, DOCUMENTS.take(np.arange(1, len(ROWS))))
    assert_close(losses["cross_entropy"], np.mean(expected))


def test_a_probe_has_no_dropout_and_its_gradients_match_finite_differences():
    changes = {"normalize_embeddings": False, "rnn_num_layers": 1, "keep_prob_word": 0.5, **DROPOUT}
    model = Classifier(dataclasses.replace(SETTINGS, **changes), COUNTS)
    documents, scorer, probe = (
        documents_of([[], [3, 4, 5], [6, 7]] * 90, EOS, [0, 2, 1] * 90),
        Scorer(model),
        Probe(model),
    )
    clean = scorer.log_probabilities(documents)
    losses = probe.losses(documents, 0.0)
    assert losses["adversarial_loss"] == pytest.approx(-clean[np.arange(270), documents.labels].mean(), 1e-5)
    assert losses["virtual_adversarial_loss"] == 0
    assert all(loss > losses[name] for name, loss in probe.losses(documents, 1.0).items())

    def log_odds_after(change):
        model.encoder.embedding.table.value.scatter_nd_add([[3, 0]], [change])
        chosen = scorer.log_probabilities(documents)[1, 2]
        return chosen - np.log1p(-np.exp(chosen))

    gradients = list(probe.gradients(documents))
    assert [len(each) for each in gradients] == [0, 3, 2] * 90
    assert gradients[-2][0, 0] == pytest.approx((log_odds_after(0.01) - log_odds_after(-0.02)) / 0.02, 0.02)
