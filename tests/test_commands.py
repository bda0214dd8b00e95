"""The command lines."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import read_json, refusal, write_imdb

from advtext import cli
from advtext.data.corpus import Corpus

ROOT = Path(__file__).parent.parent
STAGES = ["fit", "predict", "gen_vocab", "gen_data", "pretrain_lm", "train_classifier", "evaluate"]
STAGES += ["export", "reproduce", "report", "convert"]


@pytest.mark.parametrize("stage", STAGES)
def test_a_script_helps_without_loading_tensorflow(stage):
    arguments = [sys.executable, "-X", "importtime", ROOT / f"{stage}.py", "--help"]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "_dir=" in result.stdout
    assert "advtext.settings" in result.stderr
    assert "tensorflow" not in result.stderr


def test_the_flags_in_the_releases_readme(tmp_path):
    """At the paper's sizes, on short texts and for two steps."""
    data, lm, classifier, scores = (tmp_path / name for name in ("data", "lm", "classifier", "scores"))
    source = f"--output_dir={data} --dataset=imdb --imdb_input_dir={write_imdb(tmp_path / 'aclImdb', 10)}"
    cli.main(f"gen_vocab {source} --lowercase=False".split())
    cli.main(f"gen_data {source} --lowercase=False --label_gain=False".split())
    model = f"""--data_dir={data} --vocab_size={len(Corpus(data).vocabulary)} --embedding_dims=256
        --rnn_cell_size=1024 --num_timesteps=400 --normalize_embeddings"""
    training = f"{model} --max_steps=2 --max_grad_norm=1.0 --keep_prob_emb=0.5"
    for line in (
        f"""pretrain_lm --train_dir={lm} {training} --num_candidate_samples=1024 --batch_size=256
            --learning_rate=0.001 --learning_rate_decay_factor=0.9999""",
        f"""train_classifier --train_dir={classifier} --pretrained_model_dir={lm} {training} --cl_num_layers=1
            --cl_hidden_size=30 --batch_size=64 --learning_rate=0.0005 --learning_rate_decay_factor=0.9998
            --adv_training_method=vat --perturb_norm_length=5.0""",
        f"""evaluate --eval_dir={scores} --checkpoint_dir={classifier} {model} --eval_data=test --run_once
            --num_examples=25000 --batch_size=256 --robustness_examples=0""",
    ):
        cli.main(line.split())
    metrics = read_json(scores / "metrics.json")
    assert (metrics["examples"], metrics["step"]) == (20, 2)


@pytest.mark.parametrize(
    ("stage", "flags", "cause"),
    [
        ("gen_vocab", {}, "--output_dir must be given"),
        ("gen_vocab", {"imdb_input_dir": "nowhere", "output_dir": "out"}, "there is no folder nowhere"),
        ("gen_vocab", {"imdb_input_dir": ".", "output_dir": "out"}, "lacks train/pos"),
        ("gen_vocab", {"rcv1_input_dir": ".", "output_dir": "out"}, "needs --dataset=rcv1"),
        ("pretrain_lm", {"output_char": True}, "it is a flag of gen_vocab"),
        ("train_classifier", {"ps_tasks": 2}, "set TF_CONFIG"),
        ("gen_vocab", {"output_unigrams": False, "output_dir": "out"}, "must be on"),
        ("gen_vocab", {"dataset": "rcv1", "output_dir": "out"}, "agreement with NIST"),
        ("gen_vocab", {"dataset": "elec", "elec_input_dir": ".", "output_dir": "out"}, "elec-25k-train"),
        ("reproduce", {"dataset": "rt", "rows": "rp"}, "It has baseline, at, vat, atvat"),
        ("report", {"results_dir": ".", "output": "out.md"}, "holds no results"),
        ("convert", {"input_dir": ".", "output_dir": "out"}, "holds no TensorFlow checkpoint"),
        ("gen_data", {"output_dir": "out"}, "gen_vocab writes it"),
        ("pretrain_lm", {"data_dir": "nowhere", "train_dir": "out"}, "there is no folder nowhere"),
        ("pretrain_lm", {"data_dir": ".", "train_dir": "out"}, "Run gen_vocab, then gen_data"),
        ("pretrain_lm", {"learning_rat": 1}, "Did you mean: learning_rate"),
        ("pretrain_lm", {"data_dir": ".", "train_dir": "out", "learning_rate": "nan"}, "must be above 0"),
        (
            "train_classifier",
            {"data_dir": ".", "train_dir": "out", "adv_training_method": "fgsm"},
            "one of none, rp, vrp, at, vat, atvat, not fgsm",
        ),
        ("evaluate", {"data_dir": ".", "checkpoint_dir": ".", "eval_dir": "out"}, "holds no checkpoint"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(stage, flags, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cause in refusal(stage, **flags)
    assert not list(tmp_path.iterdir())
