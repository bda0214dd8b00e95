"""The benchmark's peers must do the same mathematics, or its ratios mean nothing."""

import dataclasses
import importlib.util

import numpy as np
import pytest
import tensorflow as tf
import with_advtext
import with_keras
from jobs import make_job
from support import assert_close
from workload import AWD, KINDS, in_new_process

from advtext.data.candidates import Candidates, CandidateSampler
from advtext.data.corpus import Corpus
from advtext.models.randomness import Randomness
from advtext.training.distribution import find_devices
from advtext.training.scoring import Scorer
from export import export

pytestmark = pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")


def small_job(data_dir, kind):
    job = make_job(
        Corpus(data_dir), kind, window=10, embedding=6, width=8, candidates=5, steps=1, batch_size=16
    )
    return dataclasses.replace(job, keep=1.0, learning_rate=0.02, epsilon=1.0)


def peers(job):
    in_keras = with_keras.Trainer(job, xla=False)
    in_keras.noise = tf.ones
    yield in_keras
    try:
        import with_torch
    except ImportError:  # PyTorch comes with the `benchmark` extra only.
        return
    in_torch = with_torch.Trainer(job, to_window=False)
    in_torch.noise = with_torch.torch.ones_like
    yield in_torch


@pytest.mark.parametrize("kind", KINDS)
def test_peers_give_the_same_losses_before_and_after_an_update(two_classes, kind, monkeypatch):
    job = small_job(two_classes, kind)
    candidates = Candidates(np.int32(job.rivals), np.float32(job.log_chances))
    monkeypatch.setattr(CandidateSampler, "draw", lambda *_: candidates)
    monkeypatch.setattr(Randomness, "normal", lambda _, purpose, shape: tf.ones(shape))
    task, step = with_advtext.build(job, find_devices(job.batch_size, job.width))
    if kind == "inference":
        predictions = Scorer(task.model).log_probabilities(with_advtext.documents_of(job))
        for peer in peers(job):
            logits = np.concatenate([peer(batches) for batches in job.batches[1:]])
            assert_close(np.sort(logits), np.sort(predictions[:, 1] - predictions[:, 0]))
        return
    ours = [sum(loss for name, loss in step(n).items() if name != "gradient_norm") for n in range(2)]
    for peer in peers(job):
        assert_close([peer(batches) for batches in job.batches], ours, 2e-4)


def test_pytorchs_awd_lstm_gives_the_same_losses(two_classes):
    peer = pytest.importorskip("with_torch_awd", reason="PyTorch comes with the `benchmark` extra only.")
    job = make_job(
        Corpus(two_classes), AWD, window=20, embedding=6, width=8, candidates=5, steps=1, batch_size=16
    )
    job = dataclasses.replace(job, keep=1.0, learning_rate=0.02, chunk=4)
    step, trainer = with_advtext.build(job, find_devices(job.batch_size, job.width))[1], peer.AwdTrainer(job)
    ours = [sum(loss for name, loss in step(n).items() if name != "gradient_norm") for n in range(2)]
    assert_close([trainer(batches) for batches in job.batches], ours, 1e-3)


@pytest.mark.parametrize("kind", ["vat", "inference"])
def test_jax_gives_tensorflows_numbers_for_an_exported_step(two_classes, kind, tmp_path):
    if not importlib.util.find_spec("jax"):
        pytest.skip("JAX comes with the `benchmark` extra only.")
    export(dataclasses.replace(small_job(two_classes, kind), keep=0.5), tmp_path)
    assert in_new_process("run_exported", "time_folder", tmp_path)["deviation"] < 1e-4
