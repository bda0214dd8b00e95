"""Training through the stages, as users run it."""

import shutil
import signal
import subprocess
import time
import types

import numpy as np
import pytest
import tensorflow as tf
from support import (
    TINY,
    assert_close,
    checkpoint,
    command,
    contents,
    prepare,
    read_json,
    refusal,
    run,
    write_topics,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from advtext.data.corpus import Corpus
from advtext.models import word_vectors
from advtext.models.classifier import Classifier
from advtext.models.objectives import METHODS
from advtext.settings import ClassifierSettings, TrainingSettings
from advtext.training import evaluation
from advtext.training.optimizer import Optimizer
from advtext.training.step import TrainingStep

QUICK = {**TINY, "learning_rate": 0.03, "keep_prob_emb": 0.9}


def evaluated(data, folder, **flags):
    run(
        "evaluate",
        data_dir=data,
        checkpoint_dir=folder,
        eval_dir=folder / "scores",
        robustness_examples=0,
        **flags,
    )
    return read_json(folder / "scores/metrics.json")


def assert_same_checkpoint(one, other):
    one, other = checkpoint(one), checkpoint(other)
    assert one.keys() == other.keys()
    for name in one:
        np.testing.assert_array_equal(one[name], other[name], name)


@pytest.mark.parametrize(
    ("method", "classes", "bidirectional"),
    # Every pair of choices, in half of the combinations: each takes long to compile.
    [
        (method, classes, (row + column) % 2 == 1)
        for row, method in enumerate(METHODS)
        for column, classes in enumerate(["two_classes", "three_classes"])
    ],
)
def test_every_method_learns_and_moves_every_weight(method, classes, bidirectional, request, tmp_path):
    data = request.getfixturevalue(classes)
    flags = {**QUICK, "data_dir": data, "train_dir": tmp_path, "bidir_lstm": bidirectional}
    run("train_classifier", **flags, adv_training_method=method, perturb_norm_length=0.5, max_steps=80)
    validation = read_json(tmp_path / "progress.json")["validations"][-1]
    assert validation["error_percent"] < 15
    assert validation["loss"] < 0.4
    settings = ClassifierSettings(**{**flags, **read_json(tmp_path / "run.json")["settings"]})
    trained = checkpoint(tmp_path)
    for name, initial in Classifier(settings, Corpus(data).vocabulary.counts).named_weights().items():
        assert np.abs(trained[f"weights/{name}"] - initial.numpy()).max() > 1e-3, name


@pytest.mark.parametrize(("bidirectional", "candidates"), [(False, -1), (True, 6)])
def test_a_classifier_starts_from_its_language_models_raw_weights(
    two_classes, tmp_path, bidirectional, candidates
):
    lm, classifier = tmp_path / "lm", tmp_path / "classifier"
    flags = {**QUICK, "bidir_lstm": bidirectional, "num_candidate_samples": candidates, "rnn_num_layers": 2}
    run("pretrain_lm", **flags, data_dir=two_classes, train_dir=lm, max_steps=150, validate_steps=1)
    first, *_, last = read_json(lm / "progress.json")["validations"]
    # Only a model that has noticed a text's topic can do much better than the words' frequencies.
    assert last["perplexity"] < 0.9 * first["perplexity"]
    assert evaluated(two_classes, lm, eval_data="valid")["perplexity"] == pytest.approx(last["perplexity"])
    pretrained = checkpoint(lm)
    assert all(value.any() for name, value in pretrained.items() if name.startswith("adam_means/"))

    flags = {"pretrained_model_dir": lm, "learning_rate": 1e-9, "max_steps": 1}
    run("train_classifier", **flags, data_dir=two_classes, train_dir=classifier)
    shared = {name for name in checkpoint(classifier) if name.startswith("weights/")} & set(pretrained)
    assert len(shared) == 1 + 4 * (1 + bidirectional)
    for name in shared:
        assert_close(checkpoint(classifier)[name], pretrained[name], 1e-6, name)


def test_the_optimiser_is_adam_with_decay_clipping_and_averages():
    settings = TrainingSettings(
        data_dir="-", train_dir="-", learning_rate=0.1, learning_rate_decay_factor=0.9
    )
    random, names = np.random.default_rng(0), ["embedding", "kernel", "bias"]
    start = {name: random.normal(size=5).astype(np.float32) for name in names}
    ours, averages, theirs = ({name: tf.Variable(start[name]) for name in names} for _ in range(3))
    optimizer, expected_averages = Optimizer(settings, ours, averages), dict(start)
    slots = {name: (tf.Variable(tf.zeros(5)), tf.Variable(tf.zeros(5))) for name in names}
    for step, size in enumerate([10, 0.01, 3, 1e-8, 0.5]):
        gradients = [tf.constant(size * random.normal(size=5), tf.float32) for _ in names]
        optimizer.apply(dict(zip(names, gradients, strict=True)), tf.constant(step))
        clipped = [gradients[0], *tf.clip_by_global_norm(gradients[1:], 1.0)[0]]
        for name, gradient in zip(names, clipped, strict=True):
            handles = dict(
                zip(("var", "m", "v"), (x.handle for x in (theirs[name], *slots[name])), strict=True)
            )
            powers = {"beta1_power": 0.9 ** (step + 1), "beta2_power": 0.999 ** (step + 1)}
            constants = {"lr": 0.1 * 0.9**step, "beta1": 0.9, "beta2": 0.999, "epsilon": 1e-8}
            tf.raw_ops.ResourceApplyAdam(**handles, **powers, **constants, grad=gradient)
            decay = (2 + step) / (11 + step)
            expected_averages[name] = decay * expected_averages[name] + (1 - decay) * theirs[name].numpy()
            assert_close(ours[name], theirs[name], 1e-5)
            assert_close(averages[name], expected_averages[name], 1e-5)


@pytest.mark.parametrize(
    ("stage", "own_flags", "stop"),
    [
        ("train_classifier", {"adv_training_method": "vat", "checkpoint_secs": 0}, signal.SIGKILL),
        ("pretrain_lm", {"num_candidate_samples": 6}, signal.SIGTERM),
    ],
)
def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(
    two_classes, tmp_path, stage, own_flags, stop
):
    flags, broken = {**QUICK, **own_flags, "data_dir": two_classes, "seed": 3}, tmp_path / "broken"
    arguments = command(stage, **flags, train_dir=broken, max_steps=10**6, validate_steps=20)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        assert any("validation" in line for line in process.stdout)
        time.sleep(0.1)
        process.send_signal(stop)
        process.communicate()
    reached = read_json(broken / "progress.json")["step"]
    assert reached >= 19
    for folder in (broken, tmp_path / "unbroken"):
        run(stage, **flags, train_dir=folder, max_steps=reached + 30)
    assert_same_checkpoint(broken, tmp_path / "unbroken")


@pytest.fixture(scope="module")
def finished(three_classes, tmp_path_factory):
    """The flags of a finished run."""
    flags = {**QUICK, "data_dir": three_classes, "train_dir": tmp_path_factory.mktemp("run"), "max_steps": 40}
    run("train_classifier", **flags)
    return flags


@pytest.fixture
def copied(finished, tmp_path):
    return finished | {"train_dir": shutil.copytree(finished["train_dir"], tmp_path / "run")}


def test_evaluation_scores_every_document_once_whatever_the_batch_and_dropout(copied):
    data, folder = copied["data_dir"], copied["train_dir"]
    metrics = evaluated(data, folder)
    assert metrics["examples"] == 61
    assert metrics["error_percent"] == pytest.approx(100 * metrics["errors"] / 61)
    again = evaluated(data, folder, batch_size=7, keep_prob_emb=0.1)
    assert again["confusion"] == metrics["confusion"]
    assert again["loss"] == pytest.approx(metrics["loss"], 1e-4)


def test_a_runs_vocabulary_encodes_other_text_whose_classes_are_matched_by_name(copied, tmp_path):
    prepare(tmp_path, [7, 40], seed=1)
    with (tmp_path / "raw/test.csv").open("a") as file:
        file.write("7,nothing known here\n99,class7_0\n")
    folder, data = copied["train_dir"], tmp_path / "encoded"
    source = {"dataset": "rcv1", "rcv1_input_dir": tmp_path / "raw"}
    run("gen_data", **source, vocab_file=folder / "vocab.txt", output_dir=data)
    metrics = evaluated(data, folder)
    assert metrics["examples"] == 63
    assert 1 <= metrics["errors"] < 10


def test_a_time_limit_ends_a_run_at_the_weights_of_its_step(two_classes, tmp_path):
    flags = {**QUICK, "data_dir": two_classes, "validate_steps": 10**6}
    for _ in range(2):  # The second time, it has nothing left to do.
        run("train_classifier", **flags, train_dir=tmp_path / "timed", max_steps=10**6, max_minutes=1e-4)
        progress = read_json(tmp_path / "timed/progress.json")
        assert [progress["step"]] == [each["step"] for each in progress["validations"]] == [1]
    run("train_classifier", **flags, train_dir=tmp_path / "counted", max_steps=1)
    assert_same_checkpoint(tmp_path / "timed", tmp_path / "counted")


def test_a_student_learns_its_teachers_labels_and_not_the_files(finished, tmp_path):
    """The teacher's classes are rotated, and the unlabelled text outnumbers the labelled."""
    teacher = shutil.copytree(finished["train_dir"], tmp_path / "teacher")
    with np.load(teacher / "checkpoint.npz") as arrays:
        rotated = {name: np.roll(each, 1, -1) if "head/1" in name else each for name, each in arrays.items()}
    np.savez(teacher / "checkpoint.npz", **rotated)
    raw = write_topics(tmp_path / "raw", [3, 7, 40])
    (raw / "unlab.csv").write_text((raw / "train.csv").read_text() * 10)
    data = tmp_path / "data"
    run("gen_data", dataset="rcv1", rcv1_input_dir=raw, vocab_file=teacher / "vocab.txt", output_dir=data)
    flags = {**QUICK, "data_dir": data, "train_dir": tmp_path / "student", "max_steps": 60, "ngram_order": 1}
    run("train_classifier", **flags, teacher_dir=teacher)
    (validation,) = read_json(tmp_path / "student/progress.json")["validations"]
    assert min(validation["lstm_error_percent"], validation["ngram_error_percent"]) > 80
    assert "--teacher_dir" in refusal("train_classifier", **flags)


def test_supplied_vectors_become_the_embedding_and_a_factor_of_zero_freezes_it(two_classes, tmp_path):
    vocabulary = Corpus(two_classes).vocabulary
    vectors = np.random.default_rng(0).normal(3, 5, (len(vocabulary), 7)).astype(np.float32)
    word_vectors.write(tmp_path / "vectors.txt", vectors, vocabulary)
    flags = {
        "data_dir": two_classes,
        "train_dir": tmp_path / "run",
        "word_vectors_file": tmp_path / "vectors.txt",
    }
    assert "--embedding_dims=8 contradicts" in refusal("train_classifier", **flags, embedding_dims=8)
    run("train_classifier", **flags, rnn_cell_size=4, max_steps=3, embedding_rate_factor=0)
    centred = vectors - np.average(vectors, 0, vocabulary.counts)
    expected = centred / np.sqrt(np.average(centred**2, 0, vocabulary.counts))
    assert_close(checkpoint(tmp_path / "run")["weights/embedding"], expected)


def test_tensorboard_reads_the_summaries(finished):
    events = EventAccumulator(str(finished["train_dir"] / "summaries")).Reload()
    (event,) = events.Tensors("valid/loss")
    (validation,) = read_json(finished["train_dir"] / "progress.json")["validations"]
    assert (event.step, tf.make_ndarray(event.tensor_proto)) == (40, pytest.approx(validation["loss"]))
    assert [event.step for event in events.Tensors("train/cross_entropy")] == [1, 40]


def test_a_finished_run_is_never_overwritten(finished, two_classes):
    before = contents(finished["train_dir"])
    run("train_classifier", **finished)
    assert "--learning_rate=0.03, not 0.5" in refusal("train_classifier", **finished | {"learning_rate": 0.5})
    assert "past --max_steps" in refusal("train_classifier", **finished | {"max_steps": 3})
    assert "another corpus" in refusal("train_classifier", **finished | {"data_dir": two_classes})
    assert "not pretrain_lm" in refusal("pretrain_lm", **finished)
    assert "holds a model" in refusal("gen_vocab", output_dir=finished["train_dir"])
    assert contents(finished["train_dir"]) == before


def test_a_checkpoint_refuses_other_vocabularies_and_sizes(finished, two_classes, tmp_path):
    data, folder = finished["data_dir"], finished["train_dir"]
    for stage, flags in (
        ("evaluate", {"checkpoint_dir": folder, "eval_dir": tmp_path / "new"}),
        ("train_classifier", {"pretrained_model_dir": folder, "train_dir": tmp_path / "new"}),
    ):
        assert "does not belong to the checkpoint" in refusal(stage, **flags, data_dir=two_classes)
        for name in ("rnn_cell_size", "vocab_size", "num_classes"):
            assert f"--{name}=86934 contradicts" in refusal(stage, **flags, data_dir=data, **{name: 86934})
    assert not (tmp_path / "new").exists()


def test_a_damaged_checkpoint_is_named_and_left_alone(copied):
    path = copied["train_dir"] / "checkpoint.npz"
    path.write_bytes(damaged := path.read_bytes()[:-100])
    assert f"{path} is damaged" in refusal("train_classifier", **copied | {"max_steps": 50})
    assert path.read_bytes() == damaged


@pytest.mark.parametrize("spoiled", ["weights/head/0/bias", "averages/head/0/bias"])
def test_a_non_finite_number_stops_the_run_and_keeps_the_last_checkpoint(copied, monkeypatch, spoiled):
    healthy = TrainingStep.__call__

    def overflow(self, step):
        if step == 43:
            self.optimizer.variables()[spoiled].assign_add(tf.fill([30], np.nan))
        return healthy(self, step)

    monkeypatch.setattr(TrainingStep, "__call__", overflow)
    message = refusal("train_classifier", **copied | {"max_steps": 50, "checkpoint_secs": 0})
    assert "not finite at step 44. The checkpoint of step 43 is kept." in message
    assert all(np.isfinite(value).all() for value in checkpoint(copied["train_dir"]).values())


def test_evaluate_follows_a_running_job(two_classes, tmp_path, monkeypatch):
    """Each time that it waits, the job gets further."""
    steps, seen = [2, 4], []

    def wait(_):
        if (tmp_path / "scores/metrics.json").exists():
            seen.append(read_json(tmp_path / "scores/metrics.json")["step"])
        if not steps:
            raise KeyboardInterrupt
        run("train_classifier", **QUICK, data_dir=two_classes, train_dir=tmp_path, max_steps=steps.pop(0))

    monkeypatch.setattr(evaluation, "time", types.SimpleNamespace(sleep=wait))
    with pytest.raises(SystemExit, match="130"):
        evaluated(two_classes, tmp_path, run_once=False)
    assert seen == [2, 4]
