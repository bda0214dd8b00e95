"""`advtext fit` and `advtext predict`, as users run them."""

import csv
import errno
import io
import os
import random
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import checkpoint, contents, read_json, refusal, rows_of, run, sentence, write_csv

from advtext import api
from advtext.data.corpus import Corpus
from advtext.inference import model as inference
from advtext.recipes import budget, speed
from advtext.recipes.plan import PRETRAINS, Plan
from advtext.settings import ClassifierSettings, FitSettings, PretrainSettings
from advtext.training.step import TrainingStep

NAMES = ["=HYPERLINK(1)", "NA", "très bien"]


def tiny_choice(*_):
    shared = {"embedding_dims": 8, "rnn_cell_size": 8, "pooling": "max", "ngram_order": 2, "batch_size": 16}
    shared |= {"learning_rate": 0.03, "keep_prob_emb": 0.9, "max_steps": 30, "max_minutes": 4}
    pretraining = {name: value for name, value in shared.items() if name not in ("pooling", "ngram_order")}
    pretraining |= {PRETRAINS: True, "word_vector_epochs": 2, "max_steps": 5}
    return budget.Choice(10, 1, [pretraining, shared, dict(shared)])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, draws = tmp_path_factory.mktemp("files"), random.Random(0)
    for name, count in (("train", 150), ("unlabeled", 200), ("test", 60)):
        labels = draws.choices(range(3), k=count)
        write_csv(
            folder / f"{name}.csv", [("Tag", "Body"), *((NAMES[n], sentence(draws, n)) for n in labels)]
        )
    paths = {name: folder / f"{name}.csv" for name in ("train", "unlabeled", "test")}
    return paths | {"text_column": "body", "label_column": "tag"}


@pytest.fixture(scope="module")
def model(files, tmp_path_factory):
    """A fit of three small rounds, interrupted in the last and resumed."""
    folder, step, calls = tmp_path_factory.mktemp("model"), TrainingStep.__call__, []

    def interrupted(self, number):
        calls.append(number)
        if len(calls) == 40:
            signal.raise_signal(signal.SIGINT)
        return step(self, number)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(budget, "choose", tiny_choice)
        patch.setattr(TrainingStep, "__call__", interrupted)
        with pytest.raises(SystemExit, match="130"):
            run("fit", **files, output_dir=folder)
        assert "another --seed" in refusal("fit", **files, output_dir=folder, seed=1)
        run("fit", **files, output_dir=folder)
    assert calls == [*range(5), *range(30), *range(30)]
    return folder


def test_the_defaults_learn_from_lists_in_python(files):
    (labels, texts), (expected, new) = (
        zip(*rows_of(files[name])[1:], strict=True) for name in ("train", "test")
    )
    model = api.fit([*texts, "filler_1"], [*labels, None], class_weights={"na": 1.5})
    assert sorted(model.classes) == sorted(NAMES)
    assert model.scorer.class_weights == [1.5 if name == "NA" else 1 for name in model.classes]
    assert np.mean(np.array(model.predict(new)) != expected) < 0.1
    assert model.predict_proba([]).shape == (0, 3)
    with pytest.raises(TypeError, match="not one string"):
        model.predict("a text")


def test_a_plan_repeats_a_fit_exactly(files, model, tmp_path):
    run("fit", **files, output_dir=tmp_path, plan_file=model / "plan.json")
    np.testing.assert_equal(checkpoint(tmp_path), checkpoint(model))
    assert read_json(tmp_path / "metrics.json") == read_json(model / "metrics.json")


def test_predictions_keep_the_rows_order_and_agree_with_the_metrics(files, model, tmp_path, monkeypatch):
    monkeypatch.setattr(inference, "_BLOCK_ROWS", 31)
    header, *rows = rows_of(files["test"])
    write_csv(tmp_path / "in.csv", [header, ["", ""], ["", "unknown words"], *rows], delimiter=";")
    moved = shutil.copytree(model, tmp_path / "moved")
    run("predict", model_dir=moved, input=tmp_path / "in.csv", output=tmp_path / "out.csv")
    header, empty, unknown, *predicted = rows_of(tmp_path / "out.csv")
    assert header == ["label", "probability"]
    assert empty == unknown
    assert {label for label, _ in predicted} == {"'=HYPERLINK(1)", *NAMES[1:]}
    assert all(1 / 3 <= float(probability) <= 1 for _, probability in predicted)
    errors = sum(ours.lstrip("'") != label for (ours, _), (label, _) in zip(predicted, rows, strict=True))
    assert errors == read_json(model / "metrics.json")["errors"] < 6


def test_a_pipe_of_plain_lines_is_explained_and_stays_text(model, monkeypatch, capsys):
    lines = ["filler_1 class0_1 filler_2", "", "filler_0 filler_3 class1_2", "class2_0 " * 100_000]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("\n".join(lines).encode())))
    run("predict", model_dir=model, explain=True)
    header, *rows = csv.reader(capsys.readouterr().out.splitlines())
    assert header == ["label", "probability", "words", "adversarial_words"]
    assert [row[2].partition(" ")[0] for row in rows] == ["class0_1", "", "class1_2", "class2_0"]
    assert [rows[0][0], rows[2][0]] == ["'=HYPERLINK(1)", "NA"]


def test_a_file_is_evaluated_by_class_and_under_attack(files, model, tmp_path):
    write_csv(tmp_path / "test.csv", [*rows_of(files["test"]), ["<b>new</b>", "filler_1"], ["", "no label"]])
    run("evaluate", checkpoint_dir=model, test=tmp_path / "test.csv", eval_dir=tmp_path)
    metrics, earlier = read_json(tmp_path / "metrics.json"), read_json(model / "metrics.json")
    assert (metrics["examples"], metrics["errors"]) == (61, earlier["errors"] + 1)
    assert metrics["confusion"] == earlier["confusion"]
    curves = metrics["robustness"]
    assert curves["adversarial"][0] == curves["random"][0] == pytest.approx(earlier["lstm_error_percent"])
    assert curves["adversarial"][-1] > curves["random"][-1] + 10
    assert "très bien" in (tmp_path / "evaluation.md").read_text()


def test_a_full_disk_leaves_the_earlier_predictions_whole(files, model, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "out.csv").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    message = refusal("predict", model_dir=model, input=files["test"], output=tmp_path / "out.csv")
    assert "out.csv: No space left" in message
    assert contents(tmp_path) == {tmp_path / "out.csv": b"earlier"}


def test_a_model_of_format_1_predicts(tmp_path):
    stored = Path(__file__).parent / "stored/format_1/run"
    write_csv(tmp_path / "in.csv", [["text"], ["anything"]])
    run("predict", model_dir=stored, input=tmp_path / "in.csv", output=tmp_path / "out.csv")
    assert rows_of(tmp_path / "out.csv")[1][0] in read_json(stored / "run.json")["classes"]


def test_nothing_is_overwritten(files, model, tmp_path):
    before = contents(model) | contents(files["test"].parent)
    run("fit", **files, output_dir=model)
    assert "another --train" in refusal("fit", **files | {"train": files["test"]}, output_dir=model)
    assert "other than the input" in refusal(
        "predict", model_dir=model, input=files["test"], output=files["test"]
    )
    assert "--text_column" in refusal(
        "predict", model_dir=model, input=files["test"], output=files["train"], text_column="x"
    )
    assert contents(model) | contents(files["test"].parent) == before
    (tmp_path / "unfinished").mkdir()
    assert "would be overwritten" in refusal("fit", **files, output_dir=tmp_path)


def test_a_mistake_does_not_claim_the_folder(files, tmp_path):
    assert "no column 'x'" in refusal("fit", **files | {"text_column": "x"}, output_dir=tmp_path)
    assert "no column 'y'" in refusal("fit", **files | {"label_column": "y"}, output_dir=tmp_path)
    write_csv(tmp_path / "blank.csv", [["text", "label"], ["", "a"], [" ", "b"]])
    assert "hold no words" in refusal("fit", train=tmp_path / "blank.csv", output_dir=tmp_path)


@pytest.mark.parametrize(
    ("done", "spent", "expected"), [(0, 0, [10, 8]), (0, 12, [0.01, 8]), (1, 5, [2, 5]), (1, 7, [2])]
)
def test_a_round_gets_the_time_that_is_left_or_is_dropped(done, spent, expected):
    rounds = [{"max_minutes": 2}, {"max_minutes": 8}]
    plan = Plan({}, {}, rounds, minutes=11, closing_seconds=60, done=done, seconds=60 * spent)
    plan.allot_time()
    assert [flags["max_minutes"] for flags in plan.rounds] == pytest.approx(expected)


def test_pretraining_keeps_to_its_own_time_and_never_ends_a_fit():
    plan = Plan({}, {}, [{PRETRAINS: True, "max_minutes": 2}, {"max_minutes": 8}], minutes=10)
    plan.allot_time()
    plan.done, plan.seconds = 1, 540
    plan.allot_time()
    assert [flags["max_minutes"] for flags in plan.rounds] == [2, 1]


def test_the_rate_of_the_lstm_counts_the_tokens_that_it_was_given(monkeypatch):
    from advtext.layers.lstm import LSTM

    shapes, call = [], LSTM.call

    def recorded(self, inputs, *rest):
        shapes.append(inputs.shape)
        return call(self, inputs, *rest)

    def two_seconds(work, _):
        shapes[:] = shapes[-1:] * len(work())
        return 2.0

    monkeypatch.setattr(LSTM, "call", recorded)
    monkeypatch.setattr(speed, "_seconds", two_seconds)
    for cores in (1, 3):
        monkeypatch.setattr("advtext.training.distribution.cores", lambda cores=cores: cores)
        assert speed.lstm_rate(64) == sum(steps * lanes for steps, lanes, _ in shapes) / 2
        assert len(shapes) == cores


def test_the_cost_of_a_step_follows_the_lstms_speed_and_not_numpys(two_classes, monkeypatch):
    def job(product_rate, lstm_rate):
        monkeypatch.setattr(speed, "product_rate", lambda: product_rate)
        monkeypatch.setattr(speed, "lstm_rate", lambda _: lstm_rate)
        return budget.Job.of(Corpus(two_classes))

    jobs = job(100, 3e5), job(100, 1e5), job(50, 3e5)
    steps = [each.step_seconds(128, 64) - each.step_seconds(128, 0) for each in jobs]
    vectors = [each.vector_epoch_seconds() for each in jobs]
    assert np.divide(steps, steps[0]) == pytest.approx([1, 3, 1])
    assert np.divide(vectors, vectors[0]) == pytest.approx([1, 1, 2])


@given(
    st.builds(
        budget.Job,
        labelled=st.integers(2, 10**6),
        unlabelled=st.integers(0, 10**7),
        scored=st.integers(0, 10**4),
        classes=st.integers(2, 1000),
        words=st.integers(2, 30_001),
        mean_length=st.floats(1, 5000),
        window=st.just(100),
        slowness=st.floats(0.2, 10),
        lstm_slowness=st.floats(0.02, 20),
    ),
    st.just(0) | st.floats(1, 1000),
)
def test_every_choice_is_valid_and_within_its_budget(job, minutes):
    choice = budget.choose_for(job, FitSettings(train="-", output_dir="-", minutes=minutes), 5)
    for flags in choice.rounds:
        kind = PretrainSettings if flags.pop(PRETRAINS, False) else ClassifierSettings
        assert kind(data_dir="-", train_dir="-", **flags).max_minutes > 0
    assert choice.minutes == minutes or (not minutes and 1 <= choice.minutes <= 20)
    available = max(60 * choice.minutes - 5 - choice.closing_seconds, 1)
    assert 60 * sum(flags["max_minutes"] for flags in choice.rounds) <= available + 1e-6
