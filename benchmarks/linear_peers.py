"""What users would try first. Each picks its settings on fit's validation rows, and gets fit's tokens."""

import itertools
import tempfile
from pathlib import Path
from typing import Any

import fasttext
import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from advtext.data.documents import Split
from advtext.data.readers import read_documents
from advtext.data.tokenizer import tokenize
from advtext.settings import Source
from advtext.training.runtime import cores

_SPLITS = (Split.TRAIN, Split.VALID, Split.TEST)


def _read(files: dict[str, Path]) -> tuple[list[list[str]], list[Any]]:
    """Texts and labels, each by split."""
    source = Source(
        dataset="csv", train_file=str(files["train"]), test_file=str(files["test"]), output_dir="-"
    )
    texts, labels = [[], [], []], [[], [], []]
    for text, split, label in read_documents(source, _SPLITS):
        texts[split].append(" ".join(tokenize(text, True, "general")))
        labels[split].append(label)
    return texts, list(map(np.array, labels))


def _best(settings: list[Any], train: Any, labels: list[Any]) -> dict[str, Any]:
    """`train` maps a setting to a function from a split to its predictions."""
    models = ((setting, train(setting)) for setting in settings)
    chosen, predict = min(models, key=lambda it: (it[1](Split.VALID) != labels[Split.VALID]).sum())
    wrong = predict(Split.TEST) != labels[Split.TEST]
    return {"error_percent": 100 * wrong.mean(), "examples": len(wrong), "chosen": chosen}


def naive_bayes(files: dict[str, Path], seed: int) -> dict[str, Any]:
    texts, labels = _read(files)
    vectorizer = CountVectorizer(ngram_range=(1, 2), binary=True, token_pattern=r"\S+")
    present = [vectorizer.fit_transform(texts[0]), *map(vectorizer.transform, texts[1:])]
    classes = np.unique(labels[0])

    def one_against_the_rest(members: Any, setting: dict[str, float]) -> Any:
        inside, outside = (np.asarray(present[0][rows].sum(0)) + 1 for rows in (members, ~members))
        ratios = np.log(inside / inside.sum()) - np.log(outside / outside.sum())
        model = LogisticRegression(solver="liblinear", dual=True, tol=0.1, random_state=seed, **setting)
        model.fit(present[0].multiply(ratios).tocsr(), members)
        return lambda split: present[split] @ (model.coef_ * ratios)[0] + model.intercept_

    def train(setting: dict[str, float]) -> Any:
        models = [one_against_the_rest(labels[0] == name, setting) for name in classes]
        return lambda split: classes[np.argmax([model(split) for model in models], 0)]

    return _best([{"alpha": value} for value in (10.0, 1.0, 0.1)], train, labels)


def tf_idf(files: dict[str, Path], seed: int) -> dict[str, Any]:
    """Unlike the others and fit, it is trained again with the validation rows before the test."""
    texts, labels = _read(files)

    def train(setting: dict[str, float]) -> Any:
        def predict(split: Split) -> Any:
            vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, token_pattern=r"\S+")
            model = make_pipeline(vectorizer, LogisticRegression(max_iter=300, random_state=seed, **setting))
            model.fit(list(itertools.chain(*texts[:split])), np.concatenate(labels[:split]))
            return model.predict(texts[split])

        return predict

    return _best([{"alpha": value} for value in (1.0, 0.1, 0.01)], train, labels)


def fast_text(files: dict[str, Path], seed: int) -> dict[str, Any]:
    texts, labels = _read(files)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        for row in np.random.default_rng(seed).permutation(len(texts[0])):
            print(f"__label__{labels[0][row]} {texts[0][row]}", file=file, flush=True)

        def train(setting: dict[str, float]) -> Any:
            model = fasttext.train_supervised(
                file.name, dim=10, wordNgrams=2, lr=0.5, thread=cores(), seed=seed, verbose=0, **setting
            )
            return lambda split: np.array(
                [best.removeprefix("__label__") for (best,) in model.predict(texts[split])[0]]
            )

        return _best([{"epoch": value} for value in (5, 15, 50)], train, labels)


PEERS = {"naive_bayes": naive_bayes, "fasttext": fast_text, "tf_idf": tf_idf}
