"""Small data sets, and ways to run stages on them."""

import csv
import json
import random
import sys

import numpy as np
import pytest

from advtext import cli
from advtext.data.corpus import Documents

FORWARD, BOTH = ["forward"], ["forward", "backward"]
TINY = {"embedding_dims": 8, "rnn_cell_size": 12, "batch_size": 16, "num_timesteps": 10}


def as_flags(flags):
    return [f"--{name}={value}" for name, value in flags.items()]


def run(stage, **flags):
    cli.main([stage, *as_flags(flags)])


def command(stage, **flags):
    return [sys.executable, "-m", "advtext.cli", stage, *as_flags(flags)]


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def refusal(stage, **flags):
    """The message with which the stage fails."""
    with pytest.raises(SystemExit) as caught:
        run(stage, **flags)
    assert caught.value.code.startswith("Error: ")
    return caught.value.code


def write_csv(path, rows, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding=options.pop("encoding", "utf-8")) as file:
        csv.writer(file, **options).writerows(rows)


def sentence(draws, label):
    """Half of its words give the class away. Some sentences are longer than TINY's window."""
    kinds = [f"class{label}", "filler"]
    return " ".join(f"{draws.choice(kinds)}_{draws.randrange(4)}" for _ in range(draws.randint(4, 16)))


def write_topics(folder, labels, seed=0):
    """A data set in RCV1's layout."""
    draws = random.Random(seed)
    for name, count in (("train", 200), ("test", 61), ("unlab", 100)):
        rows = [(label, sentence(draws, label)) for label in draws.choices(labels, k=count)]
        write_csv(folder / f"{name}.csv", rows)
    return folder


def prepare(folder, labels, seed=0):
    source = write_topics(folder / "raw", labels, seed)
    run("gen_vocab", dataset="rcv1", rcv1_input_dir=source, output_dir=folder / "data")
    run("gen_data", output_dir=folder / "data")
    return folder / "data"


def write_imdb(folder, count=30):
    """An aclImdb folder. The last fifth of each class has the ids of validation reviews."""
    draws = random.Random(0)
    for part in ("train/pos", "train/neg", "train/unsup", "test/pos", "test/neg"):
        (folder / part).mkdir(parents=True)
        for number in range(count):
            text = sentence(draws, part[-3:]) + ".<br /><br />It's Good"
            (folder / part / f"{number + 11000 * (number >= 0.8 * count)}_7.txt").write_text(text)
    return folder


def documents_of(rows, eos, labels=None):
    """`rows` are lists of word ids, without end-of-sequence."""
    lengths = np.array([len(row) + 1 for row in rows])
    tokens = np.array([token for row in rows for token in (*row, eos)], np.int32)
    labels = np.zeros(len(rows)) if labels is None else np.array(labels)
    return Documents(tokens, np.cumsum(lengths) - lengths, lengths, labels.astype(np.int32), eos)


def checkpoint(folder):
    with np.load(folder / "checkpoint.npz") as arrays:
        return {name: arrays[name] for name in arrays if name != "progress"}


def read_json(path):
    return json.loads(path.read_text())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def assert_close(actual, expected, relative=1e-4, name=""):
    """Relative to the largest entry, as entries near zero have no relative precision."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape, name
    np.testing.assert_allclose(actual, expected, rtol=0, atol=relative * np.abs(expected).max(), err_msg=name)
