"""Checkpoints of Google's release."""

import os
import tarfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from support import assert_close, checkpoint, contents, read_json, refusal, run

from advtext import api

REFERENCE = dict(np.load(Path(__file__).parent / "reference/four_classes.npz"))
WORDS = [*(f"W{number}" for number in range(22)), "</s>"]
CELL = "LSTM/rnn/multi_rnn_cell/cell_0/basic_lstm_cell"
ENCODER = {
    "embedding/embedding": REFERENCE["embedding"],
    f"{CELL}/kernel": REFERENCE["lstm_kernel"],
    f"{CELL}/bias": REFERENCE["lstm_bias"],
}


def write_checkpoint(folder, averages, untrained):
    """As the release saves one. The raw weights are the averages plus 1."""
    arrays = {"global_step": np.int64(300), **untrained}
    for name, value in averages.items():
        arrays |= {name: value + 1, f"{name}/ExponentialMovingAverage": value, f"{name}/Adam": 0 * value}
    folder.mkdir()
    tensors = list(map(tf.constant, arrays.values()))
    tf.raw_ops.SaveV2(
        prefix=str(folder / "model.ckpt-300"),
        tensor_names=list(arrays),
        shape_and_slices=[""] * len(arrays),
        tensors=tensors,
    )
    (folder / "model.ckpt-99.index").touch()
    (folder / "vocab.txt").write_text("\n".join(WORDS))
    (folder / "vocab_freq.txt").write_text("\n".join(str(int(count)) for count in REFERENCE["counts"]))
    return folder


def test_a_classifier_gives_the_releases_logits(tmp_path):
    layers = (("dense_9", "hidden"), ("dense_10", "output"))
    head = {
        f"{layer}/{part}": REFERENCE[f"{name}_{part}"]
        for layer, name in layers
        for part in ("kernel", "bias")
    }
    flags = {
        "input_dir": write_checkpoint(tmp_path / "release", ENCODER | head, {}),
        "output_dir": tmp_path / "run",
    }
    assert "4 different names" in refusal("convert", **flags, classes="a,b")
    run("convert", **flags, classes="a,b,c,d")
    rows = zip(REFERENCE["tokens"], REFERENCE["lengths"], strict=True)
    texts = [" ".join(WORDS[token] for token in tokens[: length - 1]) for tokens, length in rows]
    assert_close(api.load(tmp_path / "run").predict_proba(texts), tf.nn.softmax(REFERENCE["logits"]))
    before = contents(tmp_path)
    assert "would be overwritten" in refusal("convert", **flags)
    assert contents(tmp_path) == before


def test_a_language_model_keeps_the_softmax_that_was_trained(tmp_path):
    kernel = np.arange(8 * 23, dtype=np.float32).reshape(8, 23)
    sampled = {"LM_loss/lm_lin_w": kernel, "LM_loss/lm_lin_b": kernel[0]}
    source = write_checkpoint(tmp_path / "release", ENCODER | sampled, {"LM_loss/kernel": -kernel})
    run("convert", input_dir=source, output_dir=tmp_path / "run")
    converted = checkpoint(tmp_path / "run")
    np.testing.assert_array_equal(converted["averages/softmax/kernel"], kernel.T)
    np.testing.assert_array_equal(converted["weights/embedding"], REFERENCE["embedding"] + 1)
    assert read_json(tmp_path / "run/run.json")["stage"] == "pretrain_lm"


@pytest.mark.skipif(
    not (os.environ.get("IMDB_ARCHIVE") and os.environ.get("RELEASE_CHECKPOINT")),
    reason="It needs IMDB_ARCHIVE, and RELEASE_CHECKPOINT: a checkpoint's folder with logits.json",
)
def test_a_real_checkpoint(tmp_path):
    source = Path(os.environ["RELEASE_CHECKPOINT"])
    logits = {f"aclImdb/{name}": logit for name, logit in read_json(source / "logits.json").items()}
    with tarfile.open(os.environ["IMDB_ARCHIVE"]) as archive:
        texts = {
            each.name: archive.extractfile(each).read().decode() for each in archive if each.name in logits
        }
    run("convert", input_dir=source, output_dir=tmp_path)
    negative, positive = np.log(api.load(tmp_path).predict_proba(map(texts.get, logits))).T
    np.testing.assert_allclose(positive - negative, list(logits.values()), rtol=0, atol=1e-4)
