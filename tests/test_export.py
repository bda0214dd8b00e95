"""Models outside a run's folder: .keras files, SavedModels, and our layers in a user's model."""

import json
import runpy
import subprocess
import sys
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st
from support import documents_of, refusal, run

from advtext import api
from advtext.data.tokenizer import tokens_of
from advtext.data.vocabulary import Vocabulary
from advtext.inference.graph_tokens import GraphTokenizer
from advtext.models.classifier import Classifier
from advtext.models.ngrams import NgramModel
from advtext.settings import ModelSettings, Tokenization
from advtext.training.scoring import Scorer

PIECES = [
    *"It\u2019s 10/10!! <BR/> a_b ' Café Cafe\u0301 ＡＢ ﬁn ½ İ ß".split(),  # noqa: RUF001
    *"ΟΔΟΣ Σ. очень 很好吃 がか\u3099 ｶﾞ 한국 हिन्दी น้ำ".split(),
    *("\u0628\u0651\u064e", "e\u0302\u0323", "≠", "😀", "❤\ufe0f", " ", "\n", "\0", "\xa0"),
]
TEXTS = ["", "unknown", " ".join(PIECES), "".join(PIECES) * 20, *PIECES]
GENERAL = Tokenization(tokenizer="general")


def vocabulary_of(tokenization):
    texts = [*TEXTS[2:], *(one + other for one in PIECES for other in PIECES)]
    return Vocabulary.build(
        (tokens_of(text, tokenization) for text in texts), 0, 10_000, pool_rare_numbers=True
    )


@pytest.fixture(scope="module", params=[GENERAL, Tokenization(lowercase=False)], ids=["general", "paper"])
def tokenizers(request):
    vocabulary = vocabulary_of(request.param)
    return request.param, vocabulary, GraphTokenizer(vocabulary.words, request.param)


@given(texts=st.lists(st.lists(st.sampled_from(PIECES) | st.text(max_size=2)).map("".join), min_size=1))
@example(texts=[one + other for one in PIECES for other in PIECES])
def test_the_graph_splits_text_as_python_does(tokenizers, texts):
    tokenization, vocabulary, in_graph = tokenizers
    for text, ids in zip(texts, in_graph(tf.constant(texts)).to_list(), strict=True):
        assert ids == vocabulary.encode(tokens_of(text, tokenization)), text


@pytest.fixture(scope="module")
def model():
    vocabulary = vocabulary_of(GENERAL)
    sizes = {
        "embedding_dims": 4,
        "rnn_cell_size": 5,
        "bidir_lstm": True,
        "pooling": "last,max",
        "num_classes": 3,
    }
    rows = [vocabulary.encode(tokens_of(text, GENERAL))[:-1] for text in TEXTS]
    ngrams = NgramModel.fit(documents_of(rows, len(vocabulary) - 1, np.arange(len(rows)) % 3), 3, 3)
    scorer = Scorer(Classifier(ModelSettings(data_dir="-", **sizes), vocabulary.counts), ngrams=ngrams)
    scorer.blend, scorer.class_weights = [2.0, 0.5], [1.0, 3.0, 1.0]
    return api.Model(["a", "b", "é"], vocabulary, GENERAL.decisive(), scorer)


def test_a_keras_file_and_a_saved_model_give_the_same_probabilities(model, tmp_path):
    expected = model.predict_proba(TEXTS)
    model.save(tmp_path / "model.keras")
    np.testing.assert_allclose(keras.saving.load_model(tmp_path / "model.keras")(TEXTS), expected, atol=1e-5)
    run("export", model_dir=tmp_path / "model.keras", output=tmp_path / "saved")
    assert "overwritten" in refusal("export", model_dir=tmp_path / "model.keras", output=tmp_path / "saved")
    program = """
import json, sys
sys.modules["advtext"] = None
import tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
result = model.signatures["serving_default"](text=tf.constant(json.load(sys.stdin)))
labels = [each.decode() for each in result["label"].numpy()]
print(json.dumps([result["probabilities"].numpy().tolist(), labels]))
"""
    arguments = [sys.executable, "-c", program, tmp_path / "saved"]
    probabilities, labels = json.loads(subprocess.check_output(arguments, input=json.dumps(TEXTS).encode()))
    np.testing.assert_allclose(probabilities, expected, atol=1e-5)
    assert labels == model.predict(TEXTS)


def test_a_keras_file_that_asks_for_other_classes_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "other.keras", "w") as archive:
        archive.writestr(
            "config.json", json.dumps({"module": "keras.layers", "class_name": "Lambda", "config": {}})
        )
    with pytest.raises(api.UserError, match="not written by advtext"):
        api.load(tmp_path / "other.keras")


def test_class_weights_multiply_the_odds(model, monkeypatch):
    weighted = model.predict_proba(TEXTS)
    monkeypatch.setattr(model.scorer, "class_weights", None)
    odds = model.predict_proba(TEXTS) * [1, 3, 1]
    np.testing.assert_allclose(weighted, odds / odds.sum(1, keepdims=True))


def test_the_words_shares_add_up_to_the_ngram_models_lead(model):
    ngrams, (documents,) = model.scorer.ngrams, model.blocks(TEXTS)
    logits = ngrams.logits(documents) - ngrams.bias
    shares = ngrams.contributions(documents, np.zeros(len(TEXTS), int))  # Unlabelled is the last class.
    np.testing.assert_allclose(
        np.bincount(documents.flattened()[0], shares), logits[:, -1] - logits[:, 0], atol=1e-4
    )


def test_the_example_of_a_users_own_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert runpy.run_path(str(Path(__file__).parent.parent / "examples/own_model.py"))["accuracy"] > 0.95
