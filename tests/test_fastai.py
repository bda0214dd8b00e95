"""ULMFiT against fastai itself. reference/README.md says how its numbers were made."""

import dataclasses
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from differentiation import differentiate
from support import FORWARD, assert_close, checkpoint, documents_of, read_json, refusal, run

from advtext.data.batching import Batcher
from advtext.data.tokenizer import tokenize
from advtext.importers import fastai
from advtext.models import objectives
from advtext.models.classifier import Classifier
from advtext.models.randomness import Randomness
from advtext.settings import ClassifierSettings, Sizes
from advtext.training.run_folder import RunFolder
from advtext.training.scoring import Scorer

FOLDER = Path(__file__).parent / "reference/fastai"
EXPECTED = dict(np.load(FOLDER / "expected.npz"))
EOS = 19
OURS = np.array([0, EOS, *range(1, EOS)])  # Our id for each of fastai's. Padding moves to the end.


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    run("convert", source="fastai", input_dir=FOLDER, output_dir=(folder := tmp_path_factory.mktemp("run")))
    return RunFolder(folder)


def test_a_language_model_gives_fastais_logits(converted):
    model = Scorer.of_run(converted).model
    assert model.settings.layer_widths() == [(6, 10, 10), (10, 10, 10), (10, 6, 6)]
    assert converted.vocabulary().words[:3] == ("<unknown>", "xxbos", "xxeos")
    assert "<newline:2>" in converted.vocabulary().words
    (batch,) = Batcher(documents_of([OURS[EXPECTED["tokens"][0]]], EOS), 1, 99, FORWARD, (0, 0)).draw(0)

    @tf.function(jit_compile=True, autograph=False)
    def logits(batch):
        (outputs,) = model.encoder.outputs(*model.encoder.embed(batch, None, Randomness(0, 0, False)))
        return tf.matmul(outputs[:-1, 0], model.softmax.kernel, transpose_b=True) + model.softmax.bias

    np.testing.assert_allclose(logits(batch).numpy()[:, OURS], EXPECTED["logits"], rtol=0, atol=1e-4)


def test_a_classifiers_step_has_fastais_loss_gradients_and_statistics(converted):
    """With concat pooling, batch normalisation and BPT3C."""
    head = {"pooling": "last,max,mean", "cl_batch_norm": True, "cl_hidden_size": 5, "num_classes": 3}
    sizes = Sizes.recorded(converted.description().settings) | head
    settings = ClassifierSettings(data_dir="-", train_dir="-", **sizes, bptt_steps=4, keep_prob_emb=1.0)
    model = Classifier(settings, converted.vocabulary().counts)
    for name, weight in model.named_weights().items():
        if "statistics" not in name:
            weight.assign((converted.weights() | EXPECTED)[name])
    documents = documents_of(OURS[EXPECTED["tokens"]], EOS, EXPECTED["labels"])
    losses, gradients = differentiate(objectives.plain, model, documents)
    assert_close(losses["cross_entropy"], EXPECTED["loss"])
    assert_close(gradients["embedding"][:EOS], np.delete(EXPECTED["d_embedding"], 1, 0))
    assert_close(gradients["head/0/kernel"], EXPECTED["d_head"])
    assert_close(-gradients["head/1/statistics"][0], EXPECTED["batch_mean"])


@pytest.mark.parametrize("name", ["zipped.pth", "bwd_wt103.h5"])
def test_other_layouts_give_the_same_weights(converted, tmp_path, name):
    shutil.copy(FOLDER / "other_layouts" / name, tmp_path)
    run(
        "convert",
        source="fastai",
        input_dir=tmp_path,
        vocab_file=FOLDER / "itos.pkl",
        output_dir=tmp_path / "run",
    )
    expected = checkpoint(converted.path)
    if "bwd" in name:  # The paper's files have no bias in the decoder.
        expected = {
            key.replace("forward", "backward"): each * ("softmax" not in key)
            for key, each in expected.items()
        }
    np.testing.assert_equal(checkpoint(tmp_path / "run"), expected)


@dataclasses.dataclass
class Trap:
    path: Path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["itos.pkl", "lstm_fwd.pth"])
def test_files_run_no_code_and_damaged_ones_are_refused(tmp_path, name):
    source = shutil.copytree(FOLDER, tmp_path / "source")
    flags, whole = (
        {"source": "fastai", "input_dir": source, "output_dir": tmp_path / "run"},
        (source / name).read_bytes(),
    )
    for data, message in (
        (pickle.dumps(Trap(tmp_path / "ran")), "is not run"),
        (whole[:-9], "damaged"),
        (b"", "damaged"),
    ):
        (source / name).write_bytes(data)
        assert message in refusal("convert", **flags)
    assert [path.name for path in tmp_path.iterdir()] == ["source"]


def test_tokens_are_those_of_fastai_with_spacy():
    for text, theirs in read_json(FOLDER / "tokens.json").items():
        ours = [fastai._our_words([token, "xxpad"], FOLDER)[0] for token in theirs]
        assert tokenize(text, True, "ulmfit") == ours
