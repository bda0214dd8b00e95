"""The paper's tables: their recipes, the runner and the report."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
import sklearn.metrics
from hypothesis import given
from hypothesis import strategies as st
from support import contents, read_json, refusal, run, write_imdb

from advtext.data.corpus import Corpus
from advtext.models.neighbours import Neighbours
from advtext.recipes import paper, published, runner, ulmfit
from advtext.recipes.estimate import step_operations
from advtext.recipes.pacing import paced
from advtext.recipes.result import Result
from advtext.reports.classification import details
from advtext.reports.markdown import escaped
from advtext.reports.significance import interval, paired_p
from advtext.settings import ClassifierSettings, PretrainSettings, VocabularySettings

PATHS = {"data_dir": "-", "train_dir": "-"}


@pytest.mark.parametrize("scale", paper.SCALES)
@pytest.mark.parametrize("dataset", paper.TABLES)
def test_every_published_row_has_valid_settings(dataset, scale):
    recipe = paper.SCALES[scale](dataset)
    assert set(published.ERRORS[dataset]) <= set(paper.TABLES[dataset])
    VocabularySettings(dataset=dataset, output_dir="-", **recipe.text)
    for row in map(paper.ROWS.get, paper.TABLES[dataset]):
        model = PretrainSettings(**PATHS, **recipe.model(row.model), **recipe.pretraining)
        for candidate in recipe.candidates(row):
            classifier = ClassifierSettings(**PATHS, **recipe.classifier_of(row) | candidate)
            assert classifier.rnn_cell_size == model.rnn_cell_size
            if scale == "paper":
                assert (1 + model.bidir_lstm) * model.rnn_cell_size == 1024
                assert (model.max_steps, model.batch_size, classifier.keep_best) == (100_000, 256, False)


def test_an_interrupted_table_carries_on_and_is_chosen_on_validation_data(tmp_path, monkeypatch):
    source = write_imdb(tmp_path / "aclImdb")
    for name in ("0_7", "1_7"):
        (source / f"train/unsup/{name}.txt").write_text("good bad")
    smoke = paper.SCALES["smoke"]("imdb")
    recipe = dataclasses.replace(smoke, classifier=smoke.classifier | {"keep_best": True})
    monkeypatch.setitem(paper.SCALES, "smoke", lambda _: recipe)
    # Random rows have no curves, which take long to compile.
    flags = {"dataset": "imdb", "scale": "smoke", "rows": "rp", "epsilons": "0.1,1000"}
    flags |= {"input_dir": source, "output_dir": tmp_path / "out"}
    train, calls = runner.train_classifier, []

    def interrupted(given):
        calls.append(given["train_dir"].rpartition("=")[2])
        if len(calls) == 3:
            raise KeyboardInterrupt
        train(given)

    monkeypatch.setattr(runner, "train_classifier", interrupted)
    with pytest.raises(SystemExit, match="130"):
        run("reproduce", **flags)
    run("reproduce", **flags)
    assert calls == ["0.9", "1", "10000", "1", "10000"]
    baseline, noisy = (
        Result.load(tmp_path / f"out/results/imdb-{row}-seed0.json") for row in ("baseline", "rp")
    )
    best = min(noisy.trials, key=lambda trial: (trial["error_percent"], trial["loss"]))
    assert noisy.searched == best["searched"] == {"keep_prob_emb": 0.9, "perturb_norm_length": 1}
    assert best["error_percent"] == min(point["error_percent"] for point in noisy.curve)
    assert noisy.error_percent == pytest.approx(100 * noisy.mistakes().mean()) and noisy.examples == 60

    page = (tmp_path / "out/report.md").read_text()
    assert f"| Baseline | 7.39 | **{baseline.error_percent:.2f}** |  |" in page
    assert all(
        part in page for part in ("| VAT | 5.91 | not run", "stand-in", "Table 3", "figure2-smoke.png")
    )
    before = contents(tmp_path / "out")
    run("reproduce", **flags)
    assert "another --epsilons" in refusal("reproduce", **flags | {"epsilons": "2"})
    assert "would be overwritten" in refusal(
        "report", results_dir=tmp_path, output=source / "test/pos/0_7.txt"
    )
    assert contents(tmp_path / "out") == before
    shutil.copytree(tmp_path / "out/results", tmp_path / "copy")
    assert "repeats another result" in refusal("report", results_dir=tmp_path, output=tmp_path / "a.md")


@pytest.mark.parametrize("scale", ulmfit.SCALES)
@pytest.mark.parametrize("dataset", ulmfit.TABLES)
def test_ulmfits_rows_have_valid_settings_and_reduced_ones_equal_arithmetic(dataset, scale, two_classes):
    recipe, corpus, totals = ulmfit.SCALES[scale](dataset), Corpus(two_classes), {}
    VocabularySettings(dataset=dataset, output_dir="-", **recipe.text)
    for name in ulmfit.TABLES[dataset]:
        row = ulmfit.ROWS[name]
        runs = [(PretrainSettings, stage.flags, stage.general) for stage in recipe.stages(row)]
        for kind, flags, is_general in (*runs, (ClassifierSettings, recipe.classifier_of(row), False)):
            settings = kind(**paced(flags | PATHS, kind, corpus))
            totals[name] = totals.get(name, 0) + (not is_general) * settings.max_steps * step_operations(
                settings, corpus
            )
    if scale == "cpu":
        assert [totals[name] for name in ulmfit.COMPARISON] == pytest.approx([totals["ulmfit"]] * 7, 0.01)


def test_ulmfits_table_starts_from_imported_weights(tmp_path):
    general, source = tmp_path / "general", write_imdb(tmp_path / "aclImdb")
    run(
        "convert",
        source="fastai",
        input_dir=Path(__file__).parent / "reference/fastai",
        output_dir=general / "forward",
    )
    flags = {
        "dataset": "imdb",
        "table": "ulmfit",
        "scale": "smoke",
        "input_dir": source,
        "general_dir": general,
    }
    run("reproduce", **flags, rows="ulmfit_100", output_dir=tmp_path / "out")
    settings = read_json(tmp_path / "out/results/imdb-ulmfit_100-seed0.json")["settings"]
    assert (settings["embedding_dims"], settings["rnn_cell_size"], settings["num_labels"]) == (6, 10, 100)
    page = (tmp_path / "out/report.md").read_text()
    assert all(part in page for part in ("backward | 4.60 | not run", "2017) | 5.91", "figure3-smoke.png"))
    assert "--general_input_file" not in page
    shutil.copytree(general / "forward", general / "backward")
    assert "other direction" in refusal(
        "reproduce", **flags, rows="ulmfit_ensemble", output_dir=tmp_path / "out"
    )


def test_the_published_page_is_the_report_of_the_recorded_results(tmp_path):
    root = Path(__file__).parents[1]
    run("report", results_dir=root / "results/reproduce", output=tmp_path / "results.md")
    page = (tmp_path / "results.md").read_text()
    assert page == (root / "docs/results.md").read_text()
    assert page.count("lacks the unlabelled text") == 1  # Rotten Tomatoes, without Amazon's reviews.


def mistakes(*counts):
    """Runs of right and wrong documents, in turn."""
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts)


def test_intervals_and_tests_match_worked_examples():
    assert interval([mistakes(182, 81)]) == pytest.approx((25.53, 36.62), abs=0.01)  # Newcombe (1998).
    assert paired_p([mistakes(1, 9, 90)], [mistakes(0, 1, 99)]) == pytest.approx(2 * 11 / 1024)
    runs, others = [mistakes(100 - n, n) for n in (11, 12, 13)], [mistakes(90, 10)] * 3
    assert interval(runs) == pytest.approx((12 - 4.303 / 3**0.5, 12 + 4.303 / 3**0.5), abs=0.001)
    assert paired_p(runs, others) == pytest.approx(
        1 - (12 / 14) ** 0.5
    )  # t is the root of 12, with 2 degrees.
    assert paired_p(others, others) == paired_p(others[:1], others[:1]) == 1


@given(st.integers(0, 1000), st.integers(1, 50))
def test_figures_by_class_match_scikit_learn(seed, count):
    draws = np.random.default_rng(seed)
    probabilities, labels = draws.dirichlet([1] * 4, count), draws.integers(4, size=count)
    ours, predicted = details(np.log(probabilities), labels, list("abcd")), probabilities.argmax(1)
    assert ours["macro_f1"] == pytest.approx(sklearn.metrics.f1_score(labels, predicted, average="macro"))
    theirs = sklearn.metrics.precision_recall_fscore_support(
        labels, predicted, labels=range(4), average=None, zero_division=0
    )
    for name, values in zip(("precision", "recall", "f1", "examples"), theirs, strict=True):
        assert [each[name] for each in ours["classes"].values()] == pytest.approx(values)
    assert ours["confusion"] == sklearn.metrics.confusion_matrix(labels, predicted, labels=range(4)).tolist()
    assert ours["calibration_error"] >= abs(probabilities.max(1).mean() - (predicted == labels).mean()) - 1e-9


def test_neighbours_on_a_circle():
    angles = np.radians([0, 10, -20, 90, 1])
    neighbours = Neighbours(np.stack([np.cos(angles), np.sin(angles)], 1), ["a", "b", "c", "d", "</s>"])
    around = neighbours.around("a", "d")
    assert (list(around["nearest"]), around["other_rank"]) == (["b", "c", "d"], 3)
    assert around["other_distance"] == pytest.approx(1)
    assert neighbours.towards(np.array([0, 0]), np.array([[0, 1], [0, -1]]), 4) == ["b", "c"]


def test_markup_in_a_label_stays_text():
    assert not set(escaped("<b>[a](http://x)|*_`\n")) & set("<>[]:|*_`\n")
