"""Folders that released versions wrote must keep opening. Add one for each format; never rewrite them."""

import shutil
from pathlib import Path

import pytest
from support import assert_close, read_json, run

from advtext import api

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("version", ["format_1"])
def test_a_stored_run_scores_as_it_did_and_resumes(version, tmp_path):
    folder = shutil.copytree(STORED / version, tmp_path / version)
    run(
        "evaluate",
        data_dir=folder / "data",
        checkpoint_dir=folder / "run",
        eval_dir=tmp_path,
        robustness_examples=0,
    )
    expected = read_json(folder / "metrics.json")
    metrics = read_json(tmp_path / "metrics.json")
    assert {name: metrics[name] for name in expected} == expected | {
        "loss": pytest.approx(expected["loss"], 1e-4)
    }
    settings = read_json(folder / "run/run.json")["settings"]
    run("train_classifier", **settings, data_dir=folder / "data", train_dir=folder / "run", max_steps=41)
    assert [each["step"] for each in read_json(folder / "run/progress.json")["validations"]] == [40, 41]


@pytest.mark.parametrize("version", ["format_1"])
def test_a_stored_keras_file_predicts_as_it_did(version):
    expected = read_json(STORED / version / "probabilities.json")
    predicted = api.load(STORED / version / "model.keras").predict_proba(expected)
    assert_close(predicted, list(expected.values()))


@pytest.mark.parametrize("version", ["format_1"])
def test_a_stored_ensemble_of_ulmfit_and_elmo_predicts_as_it_did(version):
    expected = read_json(STORED / version / "transfer/probabilities.json")
    assert_close(api.load(STORED / version / "transfer").predict_proba(expected), list(expected.values()))
