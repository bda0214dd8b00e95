"""ULMFiT's regularisers and fine-tuning, and ELMo."""

import dataclasses
import itertools

import numpy as np
import pytest
import tensorflow as tf
from differentiation import differentiate
from hypothesis import given
from hypothesis import strategies as st
from support import TINY, assert_close, checkpoint, documents_of, refusal, run, write_topics

from advtext import api
from advtext.data.corpus import Corpus
from advtext.data.selection import labelled_documents
from advtext.data.vocabulary import Vocabulary
from advtext.layers import characters, chunks
from advtext.layers.batch_norm import BatchNorm
from advtext.models import objectives
from advtext.models.classifier import Classifier
from advtext.models.randomness import Randomness
from advtext.settings import ClassifierSettings
from advtext.training import schedules
from advtext.training.optimizer import Optimizer
from advtext.training.run_folder import RunFolder
from advtext.training.scoring import Scorer
from advtext.training.transfer import for_vocabulary

COUNTS, EOS = [*range(20, 0, -1), 1], 20
WORDS = [*("word" * number for number in range(1, 21)), "</s>"]
BASE = ClassifierSettings(
    data_dir="-",
    train_dir="-",
    embedding_dims=4,
    rnn_cell_size=6,
    rnn_num_layers=2,
    num_classes=3,
    num_timesteps=12,
    keep_prob_emb=1.0,
)
AWD = dataclasses.replace(
    BASE, tie_embeddings=True, normalize_embeddings=False, pooling="last,max,mean", cl_batch_norm=True
)
ELMO = dataclasses.replace(
    BASE,
    bidir_lstm=True,
    project_lstm=True,
    character_filters=8,
    elmo_cell_size=3,
    elmo_tokens=12,
    pooling="max",
)
DROPOUTS = dict.fromkeys(
    (
        "keep_prob_vocab",
        "keep_prob_emb",
        "keep_prob_recurrent",
        "keep_prob_lstm_hidden",
        "keep_prob_lstm_out",
    ),
    0.6,
)
ROWS = [np.random.default_rng(n).integers(EOS, size=n).tolist() for n in (0, 1, 3, 7, 8, 11)]
DOCUMENTS = documents_of(ROWS, EOS, [0, 1, 2, 0, 1, 2])


def on_batch(function, model, documents=DOCUMENTS):
    return tf.nest.map_structure(np.asarray, differentiate(function, model, documents))


def sigmoid(values):
    return 1 / (1 + np.exp(-values))


def plain_lstm(weights, name, values):
    """With any projection inside the recurrence, as Sak et al. define it."""
    kernel, bias = weights[f"{name}/kernel"], weights[f"{name}/bias"]
    projection = weights.get(f"{name}/projection", np.eye(len(bias) // 4))
    outputs, cell = [np.zeros(projection.shape[1])], 0
    for value in values:
        i, j, f, o = np.split(np.concatenate([value, outputs[-1]]) @ kernel + bias, 4)
        cell = cell * sigmoid(f) + np.tanh(j) * sigmoid(i)
        outputs.append(np.tanh(cell) * sigmoid(o) @ projection)
    return np.array(outputs[1:])


def arrays_of(model):
    return {name: weight.numpy().astype(np.float64) for name, weight in model.named_weights().items()}


def test_weight_dropout_leaves_a_gradient_for_exactly_the_entries_that_it_keeps():
    model = Classifier(dataclasses.replace(AWD, keep_prob_recurrent=0.5), COUNTS)
    _, gradients = on_batch(objectives.adversarial, model)
    for depth, (inputs, cells, _) in enumerate(AWD.layer_widths()):
        kept = Randomness(0, 0).dropout_mask(f"recurrent/0/{depth}", [cells, 4 * cells], 0.5).numpy() > 0
        moved = gradients[f"lstm/forward/{depth}/kernel"] != 0
        assert moved[:inputs].all() and (moved[inputs:] == kept).all() and 0.3 < kept.mean() < 0.7


def test_a_word_or_a_hidden_dimension_is_dropped_everywhere_or_nowhere():
    model = Classifier(dataclasses.replace(AWD, keep_prob_vocab=0.5, keep_prob_lstm_hidden=0.5), COUNTS)
    text = documents_of([[0, 1, 2, 3, 4] * 2], EOS)
    embedded, _ = on_batch(lambda batch: batch.embedded[0, :10, 0], model, text)
    factors = embedded / model.encoder.embedding.table.numpy()[[0, 1, 2, 3, 4] * 2]
    assert set(factors.ravel()) == {0, 2} and (factors == np.tile(factors[:5, :1], (2, 1))).all()
    moved = on_batch(objectives.plain, model, text)[1]["lstm/forward/1/kernel"][:6].any(1)
    assert (moved == (Randomness(0, 0).dropout_mask("hidden/0/1", [1, 6], 0.5)[0] > 0)).numpy().all()
    assert 0 < moved.sum() < 6


def test_ar_and_tar_cover_words_alone_and_stay_within_a_document():
    model = Classifier(dataclasses.replace(AWD, activation_coeff=2.0, temporal_coeff=3.0), COUNTS)
    weights, total = arrays_of(model), 0
    for row in ROWS[1:]:
        top = plain_lstm(
            weights, "lstm/forward/1", plain_lstm(weights, "lstm/forward/0", weights["embedding"][row])
        )
        total += 2 * np.square(top).mean(1).sum() + 3 * np.square(np.diff(top, axis=0)).mean(1).sum()
    assert_close(on_batch(objectives.plain, model)[0]["activity"], total / sum(map(len, ROWS)))


def every_method(batch):
    random = {"random_kl": objectives.random_unlabelled(batch)["random"], **objectives.random_labelled(batch)}
    return random | objectives.adversarial(batch) | objectives.virtual_adversarial(batch)


@pytest.mark.parametrize("chosen", [AWD, ELMO], ids=["awd", "elmo"])
def test_every_method_works_and_sees_the_same_dropout_in_all_its_passes(chosen):
    model = Classifier(
        dataclasses.replace(chosen, **DROPOUTS, perturb_norm_length=0.0, rnn_num_layers=1), COUNTS, WORDS
    )
    results, gradients = on_batch(every_method, model)
    losses = {name: float(loss) for name, loss in results.items()}
    assert [losses["virtual_adversarial"], losses["random_kl"]] == pytest.approx([0, 0], abs=1e-10)
    assert [losses["adversarial"], losses["random"]] == pytest.approx([losses["cross_entropy"]] * 2, 1e-5)
    for name, gradient in gradients.items():
        assert np.isfinite(gradient).all() and gradient.any() != name.startswith("frozen/"), name


def test_a_larger_embedding_does_not_weaken_the_perturbation():
    model = Classifier(dataclasses.replace(AWD, perturb_norm_length=1.0), COUNTS)
    before, gradients = on_batch(objectives.adversarial, model)
    table, kernel = (model.named_weights()[name] for name in ("embedding", "lstm/forward/0/kernel"))
    # Growing the one and shrinking the other gains nothing, to first order and in the large.
    assert_close(
        (gradients["embedding"] * table).numpy().sum(),
        (gradients["lstm/forward/0/kernel"] * kernel)[:4].numpy().sum(),
        1e-3,
    )
    table.assign(table * 10)
    kernel[:4].assign(kernel[:4] / 10)
    assert_close(on_batch(objectives.adversarial, model)[0]["adversarial"], before["adversarial"], 1e-3)
    assert before["adversarial"] > 1.1 * before["cross_entropy"]


def test_batch_normalisation_ignores_absent_rows_and_survives_a_single_one():
    norm, values = BatchNorm(2), tf.constant(np.random.default_rng(0).normal(3, 2, (6, 2)), tf.float32)
    present = values[:5].numpy()
    assert_close(norm(values, tf.range(6) < 5)[:5], (present - present.mean(0)) / present.std(0))
    assert_close(norm(values, tf.range(6) < 1), norm(values))
    weights = {"head/0/shift": norm.shift.value, "head/0/statistics": norm.statistics.value}
    optimizer = Optimizer(BASE, weights, {name: tf.Variable(each) for name, each in weights.items()})
    for step in range(5):
        with tf.GradientTape() as tape:
            loss = norm.tracking(values[step : step + 1], tf.ones(1))
        optimizer.apply(tape.gradient(loss, weights, unconnected_gradients="zero"), tf.constant(step))
    assert_close(norm(values)[:5], (present - present.mean(0)) / present.std(0))


@given(st.sampled_from(["slanted", "cosine"]), st.integers(1, 300))
def test_a_schedule_of_any_length_stays_between_its_peak_and_a_32nd_of_it(schedule, steps):
    settings = dataclasses.replace(BASE, schedule=schedule, schedule_steps=steps, learning_rate=32.0)
    rates = schedules.learning_rate(settings, tf.range(steps + 3, dtype=tf.float64)).numpy()
    peak = max(steps // 10, 1) if schedule == "slanted" else 0
    assert (rates[peak], rates[-1]) == pytest.approx((32, 1)) and rates.min() >= 1 - 1e-9
    assert (np.diff(rates[: peak + 1]) > 0).all() and (np.diff(rates[peak:]) <= 0).all()
    if schedule == "slanted" and steps % 10 == 0:  # The paper's formula, where it holds.
        t = np.arange(steps)
        assert_close(rates[:steps], 1 + 31 * np.where(t < peak, t / peak, 1 - (t - peak) / (peak * 9)))


LAYERS = {"H": "head/0/kernel", "1": "lstm/forward/1/bias", "0": "lstm/backward/0/kernel", "E": "embedding"}


@pytest.mark.parametrize(
    ("unfreezing", "stages"),
    [
        ("none", "H10E"),
        ("top", "H H"),
        ("gradual", "H H1 H10 H10E H10E"),
        ("chain_thaw", "H E 0 1 H10E H10E"),
    ],
)
def test_each_stage_moves_exactly_its_layers_each_at_its_own_rate(unfreezing, stages):
    changes = {"unfreezing": unfreezing, "unfreeze_steps": 2, "layer_rate_divisor": 2.0, "learning_rate": 1.0}
    settings = dataclasses.replace(
        BASE, **changes, learning_rate_decay_factor=1.0, max_grad_norm=9.0, adam_beta_1=0.0, adam_beta_2=0.0
    )
    weights, averages = (
        {name: tf.Variable(0.0) for name in (*LAYERS.values(), "frozen/embedding")} for _ in range(2)
    )
    optimizer = Optimizer(settings, weights, averages)
    for step, moving in enumerate(np.repeat(stages.split(), 2)):
        before = {name: float(weight) for name, weight in weights.items()}
        norm = optimizer.apply(dict.fromkeys(weights, tf.constant(-1.0)), tf.constant(step))
        expected = [0.5**above * (layer in moving) for above, layer in enumerate(LAYERS)]
        assert [float(weights[name]) - before[name] for name in weights] == pytest.approx(
            [*expected, 0], abs=1e-5
        )
        assert float(norm) == pytest.approx(len(moving.replace("E", "")) ** 0.5)


def plain_word(weights, word):
    def dense(name, values):
        return (
            values @ weights[f"frozen/characters/{name}/kernel"] + weights[f"frozen/characters/{name}/bias"]
        )

    letters = weights["frozen/characters/table"][characters.spell(word)]
    responses = [
        np.max([dense(f"filters_{size}", letters[at : at + size].ravel()) for at in range(21 - size)], 0)
        for size in range(1, 8)
    ]
    values = np.maximum(np.concatenate(responses), 0)
    for depth in range(2):
        changed, gate = np.split(dense(f"highway_{depth}", values), 2)
        values = sigmoid(gate - 2) * np.maximum(changed, 0) + (1 - sigmoid(gate - 2)) * values
    return layer_norm(dense("projection", values))


def layer_norm(values):
    return (values - values.mean(-1, keepdims=True)) / np.sqrt(values.var(-1, keepdims=True) + 1e-6)


def plain_elmo(weights, row):
    text, mirror = [*row, EOS], [*range(len(row))[::-1], len(row)]
    tokens, mixes = np.array([plain_word(weights, WORDS[token]) for token in text]), []
    for direction, order in (("forward", slice(None)), ("backward", mirror)):
        first = plain_lstm(weights, f"frozen/lstm/{direction}/0", tokens[order])
        layers = np.array(
            [tokens[order], first, first + plain_lstm(weights, f"frozen/lstm/{direction}/1", first)]
        )
        mixes.append(
            weights["mix/scale"] * np.average(layer_norm(layers), 0, np.exp(weights["mix/weights"]))[order]
        )
    table = weights["embedding"] - np.average(weights["embedding"], 0, COUNTS)
    inputs = np.concatenate([(table / np.sqrt(np.average(table**2, 0, COUNTS)))[text], *mixes], 1)
    pooled = [
        plain_lstm(weights, "lstm/forward/0", inputs),
        plain_lstm(weights, "lstm/backward/0", inputs[mirror]),
    ]
    hidden = np.maximum(np.concatenate(pooled, 1).max(0) @ weights["head/0/kernel"], 0)
    return tf.nn.log_softmax(hidden @ weights["head/1/kernel"])


def test_elmo_predicts_each_text_as_if_it_were_alone():
    model = Classifier(ELMO, COUNTS, WORDS)
    model.encoder.mix.assign([0.3, -0.5, 1.0])
    model.encoder.scale.assign([1.7])
    rows = [*ROWS, list(range(20))] * 3
    expected = [plain_elmo(arrays_of(model), row[-11:]) for row in rows]
    assert_close(Scorer(model).log_probabilities(documents_of(rows, EOS)), expected)


@pytest.mark.parametrize("in_xla", [False, True])
def test_encoding_each_word_once_changes_neither_vectors_nor_gradients(in_xla, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_ROWS", 4)
    layer, draws = (
        characters.CharacterEmbedding(WORDS[:5] + list("abcdefgh"), 3, 8, 0),
        np.random.default_rng(0),
    )
    weights, upstream = layer.named_weights(), np.float32(draws.normal(size=(2, 5, 3)))

    def token_by_token(tokens):
        spellings = tf.gather(layer._spellings, tf.reshape(tokens, [-1]))
        return tf.reshape(characters._encode(spellings, weights), upstream.shape)

    def results(encode, tokens):
        with tf.GradientTape() as tape:
            vectors = encode(tokens)
        gradients = tape.gradient(vectors, list(weights.values()), tf.constant(upstream))
        return [vectors, *map(tf.convert_to_tensor, gradients)]

    ours = tf.function(results, jit_compile=True, autograph=False) if in_xla else results
    for distinct in (1, 4, 5, 10):
        tokens = tf.constant(np.resize(draws.permutation(13)[:distinct], (2, 5)), tf.int32)
        for actual, expected in zip(ours(layer, tokens), results(token_by_token, tokens), strict=True):
            assert_close(actual, expected)


def test_subsets_of_the_labels_are_nested_and_balanced(three_classes):
    corpus = Corpus(three_classes)
    subsets = [
        labelled_documents(dataclasses.replace(BASE, num_labels=count), corpus) for count in (3, 30, 0)
    ]
    assert [sorted(subsets[0].labels), len(subsets[1])] == [[0, 1, 2], 30]
    assert all(set(small.starts) < set(large.starts) for small, large in itertools.pairwise(subsets))
    shares = np.bincount(subsets[2].labels) / len(subsets[2])
    assert np.abs(np.bincount(subsets[1].labels) - 30 * shares).max() < 1.5


def test_unknown_words_keep_a_place():
    vocabulary = Vocabulary.build([["a", "b", "a", "c", "d", "<unknown>"]], 0, 3, keep_unknown=True)
    assert (vocabulary.words, vocabulary.counts) == (("<unknown>", "a", "b", "</s>"), (3, 2, 1, 1))
    assert vocabulary.encode(["b", "z"]) == [2, 0, 3]


@pytest.fixture(scope="module")
def general(tmp_path_factory, two_classes):
    """A backward AWD-LSTM, whose vocabulary lacks some words of `three_classes`."""
    sizes = {"tie_embeddings": True, "rnn_num_layers": 2, "backward_lstm": True}
    folder = tmp_path_factory.mktemp("general")
    run(
        "pretrain_lm",
        **TINY,
        **sizes,
        data_dir=two_classes,
        train_dir=folder,
        max_steps=20,
        learning_rate=0.05,
    )
    return RunFolder(folder)


def test_known_words_act_as_before_in_another_vocabulary(general, three_classes):
    old, new = general.vocabulary(), Corpus(three_classes).vocabulary
    before, after = general.weights(), for_vocabulary(general, new)
    assert_close(after["embedding"][new.words.index("class40_0")], before["embedding"].mean(0))
    assert_close(after["softmax/bias"][new.words.index("class40_0")], before["softmax/bias"].mean())

    def outputs(weights, vocabulary):
        table = weights["embedding"] - np.average(weights["embedding"], 0, vocabulary.counts)
        table /= np.sqrt(np.average(table**2, 0, vocabulary.counts) + 1e-6)
        return plain_lstm(weights, "lstm/backward/0", table[vocabulary.encode(["filler_2", "filler_0"])])

    assert_close(outputs(after, new), outputs(before, old))


def test_the_three_stages_learn_and_an_ensemble_stands_alone(general, three_classes, tmp_path):
    flags = {
        "data_dir": three_classes,
        "batch_size": 16,
        "num_timesteps": 10,
        "schedule": "slanted",
        "learning_rate": 0.05,
    }
    tuning = flags | {"pretrained_model_dir": general.path, "train_dir": tmp_path / "tuned", "max_steps": 9}
    assert "--transfer_vocabulary" in refusal("pretrain_lm", **tuning)
    run("pretrain_lm", **tuning, transfer_vocabulary=True, unfreezing="top")
    tuned, start = checkpoint(tmp_path / "tuned"), for_vocabulary(general, Corpus(three_classes).vocabulary)
    moved = {name for name in start if not np.array_equal(tuned[f"weights/{name}"], start[name])}
    assert moved == {"embedding", "softmax/bias"}

    flags |= {"max_steps": 40, "pooling": "last,max,mean", "cl_batch_norm": True, "keep_prob_emb": 0.9}
    run("train_classifier", **flags, embedding_dims=8, rnn_cell_size=8, train_dir=tmp_path / "forward")
    own = {"pretrained_model_dir": tmp_path / "tuned", "unfreezing": "gradual", "unfreeze_steps": 3}
    run("train_classifier", **flags, **own, train_dir=tmp_path / "both", ensemble_dir=tmp_path / "forward")
    texts = ["class3_0 filler_1 class3_2", "filler_0 class40_1 class40_1", "class7_3 class7_0"]
    forward = api.load((tmp_path / "forward").rename(tmp_path / "moved")).predict_proba(texts)
    model = api.load(tmp_path / "both")
    together = model.predict_proba(texts)
    with pytest.raises(api.UserError, match="ensemble"):
        model.save(tmp_path / "model.keras")
    model.scorer.partner = None
    assert model.predict(texts) == ["3", "40", "7"]
    assert_close(together, (forward + model.predict_proba(texts)) / 2)


def test_elmo_trains_its_mix_and_leaves_its_language_model_alone(general, tmp_path):
    data, source = tmp_path / "data", write_topics(tmp_path / "raw", [1, 2])
    run("gen_vocab", dataset="rcv1", rcv1_input_dir=source, output_dir=data, tokenizer="ulmfit")
    run("gen_data", output_dir=data)
    flags = {
        "data_dir": data,
        "train_dir": tmp_path / "elmo",
        "batch_size": 16,
        "max_steps": 30,
        "learning_rate": 0.05,
    }
    assert "--tokenizer=paper" in refusal(
        "pretrain_lm", **flags, pretrained_model_dir=general.path, transfer_vocabulary=True
    )
    assert "--project_lstm" in refusal("train_classifier", **flags, elmo_cell_size=4)
    sizes = {"bidir_lstm": True, "project_lstm": True, "character_filters": 8}
    run("pretrain_lm", **TINY, **sizes, data_dir=data, train_dir=tmp_path / "lm", max_steps=3)
    run(
        "train_classifier",
        **flags,
        pretrained_model_dir=tmp_path / "lm",
        elmo_cell_size=4,
        elmo_tokens=12,
        pooling="max",
    )
    trained, pretrained = checkpoint(tmp_path / "elmo"), checkpoint(tmp_path / "lm")
    for name in (name for name in trained if name.startswith("averages/frozen/")):
        np.testing.assert_array_equal(trained[name], pretrained[name.replace("averages/frozen", "weights")])
    assert np.ptp(trained["weights/mix/weights"]) > 0.01
    api.load(tmp_path / "elmo").save(tmp_path / "elmo.keras")
    assert api.load(tmp_path / "elmo.keras").predict(["class1_0 class1_2 unseen", "class2_1 class2_3"]) == [
        "1",
        "2",
    ]
