"""Several devices and several workers make the updates of one. Workers meet on loopback."""

import json
import os
import socket
import subprocess
import sys

import pytest
from support import TINY, as_flags, assert_close, checkpoint, command, read_json, refusal, run

from advtext.training import distribution

FLAGS = {**TINY, "batch_size": 32, "learning_rate": 0.003, "keep_prob_lstm_out": 0.9, "max_steps": 12}
STAGES = {
    "train_classifier": {**FLAGS, "adv_training_method": "atvat", "perturb_norm_length": 1},
    "pretrain_lm": {**FLAGS, "num_candidate_samples": 6},
}
ON_TWO_DEVICES = """
import sys
from advtext import cli
from advtext.training.runtime import start_tensorflow
start_tensorflow()
import tensorflow as tf
from advtext.training import distribution, loop
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
loop.find_devices = lambda *_: distribution.Devices(tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]), 1)
cli.main(sys.argv[1:])
"""


def assert_equals_one_worker(folder, stage, flags, monkeypatch):
    monkeypatch.setattr(distribution, "cores", lambda: 1)
    run(stage, **flags, train_dir=folder / "alone")
    actual = checkpoint(folder)
    for name, expected in checkpoint(folder / "alone").items():
        assert_close(actual[name], expected, 2e-3, name)


def start_workers(arguments):
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (one, other)]}
    configs = [json.dumps({"cluster": cluster, "task": {"type": "worker", "index": n}}) for n in range(2)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return [subprocess.Popen(arguments, env=os.environ | {"TF_CONFIG": each}, **pipes) for each in configs]


def test_three_cores_equal_one(two_classes, tmp_path, monkeypatch):
    flags = STAGES["train_classifier"] | {"data_dir": two_classes, "batch_size": 50}
    monkeypatch.setattr(distribution, "cores", lambda: 3)
    run("train_classifier", **flags, train_dir=tmp_path)
    assert_equals_one_worker(tmp_path, "train_classifier", flags, monkeypatch)


@pytest.mark.parametrize("stage", STAGES)
def test_two_devices_equal_one(stage, two_classes, tmp_path, monkeypatch):
    flags = STAGES[stage] | {"data_dir": two_classes}
    arguments = [stage, *as_flags(flags), f"--train_dir={tmp_path}"]
    subprocess.run([sys.executable, "-c", ON_TWO_DEVICES, *arguments], check=True, timeout=240)
    assert_equals_one_worker(tmp_path, stage, flags, monkeypatch)


def test_two_workers_equal_one_though_a_worker_is_killed_on_the_way(two_classes, tmp_path, monkeypatch):
    stage, workers = "train_classifier", []
    flags = FLAGS | {"data_dir": two_classes, "validate_steps": 5, "checkpoint_secs": 0}
    try:
        workers += start_workers(command(stage, **flags | {"max_steps": 10**6}, train_dir=tmp_path))
        assert any("validation" in line for line in workers[0].stdout), workers[0].stderr.read()
        workers[1].kill()
        _, message = workers[0].communicate(timeout=120)
        assert "A worker was lost" in message
        assert "Traceback" not in message
        reached = read_json(tmp_path / "progress.json")["step"]
        flags["max_steps"] = reached + 5
        workers += start_workers(command(stage, **flags, train_dir=tmp_path))
        for worker in workers[2:]:
            output, message = worker.communicate(timeout=240)
            assert worker.returncode == 0, message
            assert f"at step {reached}." in output
    finally:
        for worker in workers:
            worker.kill()
    assert_equals_one_worker(tmp_path, stage, flags, monkeypatch)


@pytest.mark.parametrize(
    "config", ["{", "[]", '{"cluster": {"worker": []}, "task": {"type": "worker", "index": 0}}']
)
def test_a_wrong_tf_config_is_explained(config, two_classes, tmp_path, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", config)
    assert "TF_CONFIG must list workers" in refusal("pretrain_lm", data_dir=two_classes, train_dir=tmp_path)
