"""A classifier as a Keras model, and as a .keras file. docs/formats.md describes it."""

import dataclasses
import functools
import json
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from advtext.data.vocabulary import Vocabulary
from advtext.errors import UserError
from advtext.files import FORMAT_VERSION, parse_record
from advtext.inference.model import Model
from advtext.inference.saved_model import TextGraph
from advtext.models.classifier import Classifier
from advtext.models.ngrams import NgramModel
from advtext.settings import ModelSettings, Sizes, Tokenization
from advtext.training.scoring import Scorer

_NGRAM_ARRAYS = [field.name for field in dataclasses.fields(NgramModel)]


@keras.saving.register_keras_serializable("advtext")
class TextClassifier(keras.Model):
    """Maps strings to probabilities, for inference. Importing it lets Keras load advtext's files."""

    def __init__(self, record: str, **kwargs: Any) -> None:
        """`record` is JSON. As one string, it gives Keras no object to build."""
        super().__init__(**kwargs)
        self._record, fields = record, parse_record(record, "The model's file")
        vocabulary = Vocabulary(tuple(fields["words"]), tuple(fields["counts"]))
        settings = ModelSettings(data_dir="-", **Sizes.recorded(fields["sizes"]))
        scorer = Scorer(Classifier(settings, vocabulary.counts, vocabulary.words))
        scorer.blend, scorer.class_weights = fields["blend"], fields["class_weights"]
        # Keras does not look inside it, so the file's layout does not depend on our attributes' names.
        self.model = Model(fields["classes"], vocabulary, fields["source"], scorer)
        self._has_ngrams = fields["has_ngrams"]
        self._graph = functools.cache(lambda: TextGraph(self.model))
        self.built, self.supports_jit = True, False
        self._convert_input_args, self._allow_non_tensor_positional_args = (
            False,
            True,
        )  # Strings stay strings.

    def call(self, texts: Any) -> tf.Tensor:
        with tf.init_scope():
            graph = self._graph()
        return graph.probabilities(tf.reshape(texts, [-1]))

    def get_config(self) -> dict[str, Any]:
        return {"record": self._record}

    def save_own_variables(self, store: Any) -> None:
        scorer = self.model.scorer
        for name, weight in scorer.model.named_weights().items():
            store[name.replace("/", ".")] = weight.numpy()
        for name in _NGRAM_ARRAYS if scorer.ngrams else ():
            store[f"ngrams.{name}"] = np.asarray(getattr(scorer.ngrams, name))

    def load_own_variables(self, store: Any) -> None:
        scorer = self.model.scorer
        for name, weight in scorer.model.named_weights().items():
            weight.assign(np.asarray(store[name.replace("/", ".")]))
        if self._has_ngrams:
            arrays: dict[str, Any] = {name: np.asarray(store[f"ngrams.{name}"]) for name in _NGRAM_ARRAYS}
            scorer.ngrams = NgramModel(**arrays)


def save(model: Model, path: Path) -> None:
    if path.suffix != ".keras":
        raise UserError(f"{path} must end in .keras.")
    if model.scorer.partner:
        raise UserError("A .keras file cannot hold an ensemble. Its run's folder can be copied as it is.")
    record = {
        "format_version": FORMAT_VERSION,
        "classes": model.classes,
        "sizes": model.scorer.model.settings.decisive(Sizes),
        "source": {**Tokenization.recorded(model.source), "text_column": model.source.get("text_column", "")},
        "blend": model.scorer.blend,
        "class_weights": model.scorer.class_weights,
        "has_ngrams": model.scorer.ngrams is not None,
        "words": model.vocabulary.words,
        "counts": model.vocabulary.counts,
    }
    wrapper = TextClassifier(json.dumps(record))
    wrapper.model = model
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        wrapper.save(Path(scratch, path.name))
        Path(scratch, path.name).replace(path)


def load(path: Path) -> Model:
    """Builds our own class alone, whatever the file asks for."""
    try:
        with zipfile.ZipFile(path) as archive:
            wrapper = TextClassifier(json.loads(archive.read("config.json"))["config"]["record"])
        wrapper.load_weights(path)
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError):
        raise UserError(f"{path} is damaged, or was not written by advtext.") from None
    return wrapper.model
