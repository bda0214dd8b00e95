"""The compiled model against numbers from Google's release."""

import hashlib
import os
import tarfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from support import FORWARD, assert_close, documents_of, run

from advtext.data.batching import Batch
from advtext.data.packing import fill, pack
from advtext.models import objectives
from advtext.models.classifier import Classifier
from advtext.models.randomness import Randomness
from advtext.settings import ClassifierSettings
from advtext.training.scoring import Scorer

NAMES = {
    "embedding": "embedding",
    "lstm/forward/0/kernel": "lstm_kernel",
    "lstm/forward/0/bias": "lstm_bias",
    "head/0/kernel": "hidden_kernel",
    "head/0/bias": "hidden_bias",
    "head/1/kernel": "output_kernel",
    "head/1/bias": "output_bias",
}


class Reference:
    def __init__(self, name):
        self.values = values = np.load(Path(__file__).parent / "reference" / f"{name}.npz")
        self.settings = ClassifierSettings(
            data_dir="unused",
            train_dir="unused",
            embedding_dims=6,
            rnn_cell_size=8,
            cl_hidden_size=7,
            num_classes=max(values["logits"].shape[1], 2),
            keep_prob_emb=1.0,
            perturb_norm_length=float(values["epsilon"]),
            small_constant_for_finite_diff=float(values["probe_norm"]),
            num_power_iteration=int(values["power_iterations"]),
        )
        self.model = Classifier(self.settings, values["counts"].tolist())
        for name, weight in self.model.named_weights().items():
            weight.assign(values[NAMES[name]])
        lengths = values["lengths"]
        rows = [row[: length - 1] for row, length in zip(values["tokens"], lengths, strict=True)]
        self.documents = documents_of(rows, eos=22, labels=values["labels"])
        # Two lanes for five documents, so that packing is part of what is checked.
        self.lanes = fill(self.documents, 0 * lengths, lengths, pack(lengths, 2), FORWARD, targets=False)
        ids = documents_of([[1] * (length - 1) for length in lengths], eos=1)
        self.real = fill(ids, 0 * lengths, lengths, pack(lengths, 2), FORWARD, targets=False).position > 0
        self.real |= self.lanes.tokens[0] != 22

    def packed(self, name):
        """A batch-major array of the release, in the layout of the lanes."""
        return (self.values[name][self.lanes.document, self.lanes.position] * self.real[..., None])[None]


@pytest.fixture(scope="module", params=["two_classes", "four_classes"])
def reference(request):
    return Reference(request.param)


@pytest.mark.parametrize(
    ("method", "objective", "loss_name"),
    [
        ("clean", objectives.plain, "cross_entropy"),
        ("clean", objectives.adversarial, "cross_entropy"),
        ("rp", objectives.random_labelled, "random"),
        ("at", objectives.adversarial, "adversarial"),
        ("vat", objectives.virtual_adversarial, "virtual_adversarial"),
    ],
)
def test_losses_perturbations_and_gradients(reference, method, objective, loss_name):
    model, values, seen = reference.model, reference.values, {}

    class WithReferenceNoise(objectives.EmbeddedBatch):
        def noise(self):
            return tf.constant(reference.packed("noise"), tf.float32)

        def perturbed(self, direction):
            seen["perturbed"] = super().perturbed(direction)
            return seen["perturbed"]

    @tf.function(jit_compile=True, autograph=False)
    def compute(inputs):
        with tf.GradientTape() as tape:
            moments = model.encoder.embedding.moments()
            batch = WithReferenceNoise(model, reference.settings, inputs, moments, Randomness(0, 0))
            loss = objective(batch)[loss_name]
        gradients = tape.gradient(loss, model.named_weights())
        gradients = {name: tf.convert_to_tensor(gradient) for name, gradient in gradients.items()}
        return loss, gradients, batch.embedded, batch.logits(batch.embedded), seen

    loss, gradients, embedded, logits, seen = compute(
        Batch(reference.lanes, None, reference.documents.labels, np.float32(0))
    )
    assert_close(embedded * reference.real[..., None], reference.packed("embedded"))
    assert_close(logits, values["logits"])
    assert_close(loss, values[f"{method}_loss"])
    if method != "clean":
        assert_close(seen["perturbed"] - embedded, reference.packed(f"{method}_perturbation"))
    for name, gradient in gradients.items():
        assert_close(gradient, values[f"{method}_grad_{NAMES[name]}"], name=name)


def test_scoring_gives_the_same_logits(reference):
    logits = reference.values["logits"]
    if logits.shape[1] == 1:
        logits = np.hstack([0 * logits, logits])
    expected = logits - np.log(np.exp(logits).sum(1, keepdims=True))
    assert_close(Scorer(reference.model).log_probabilities(reference.documents), expected)


@pytest.mark.skipif(not os.environ.get("IMDB_ARCHIVE"), reason="IMDB_ARCHIVE does not name aclImdb's archive")
def test_imdb_vocabulary(tmp_path):
    with tarfile.open(os.environ["IMDB_ARCHIVE"]) as archive:
        archive.extractall(tmp_path, filter="data")
    run("gen_vocab", imdb_input_dir=tmp_path / "aclImdb", lowercase=False, output_dir=tmp_path)
    words, counts = ((tmp_path / name).read_bytes().split() for name in ("vocab.txt", "vocab_freq.txt"))
    lines = sorted(word + b"\t" + count + b"\n" for word, count in zip(words, counts, strict=True))
    assert len(lines) == 87_007
    digest = hashlib.sha256(b"".join(lines)).hexdigest()
    assert digest == "c9a8ec982b8f6714a7fcb2889b72c193b72885ea4e0f7d3600f1de495bd9dac0"
