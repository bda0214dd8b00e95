"""The stages that train and evaluate. Each checks its input before it loads TensorFlow."""

import contextlib
import dataclasses
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from advtext.data.corpus import NO_CLASS, Corpus, Documents
from advtext.data.readers import Split
from advtext.errors import UserError
from advtext.files import exclusive, write_record
from advtext.settings import (
    Architecture,
    ClassifierSettings,
    EvaluationSettings,
    PretrainSettings,
    TrainingSettings,
    resolve,
)
from advtext.training.cluster import is_chief
from advtext.training.run_folder import Description, RunFolder
from advtext.training.runtime import start_tensorflow

_PRETRAIN, _CLASSIFY = "pretrain_lm", "train_classifier"
_ARCHITECTURE = [field.name for field in dataclasses.fields(Architecture)]


def pretrain_lm(given: Mapping[str, Any]) -> None:
    """Trains a language model on the training and the unlabelled text. Run it again to resume."""
    corpus = Corpus(Path(PretrainSettings(**given).data_dir))
    settings = resolve(PretrainSettings, given, _sizes(corpus), f"the data in {corpus.folder}")
    _train(_PRETRAIN, settings, corpus, None)


def train_classifier(given: Mapping[str, Any]) -> None:
    """Trains a classifier, from a language model or from scratch. Run it again to resume."""
    settings = ClassifierSettings(**given)
    corpus = Corpus(Path(settings.data_dir))
    if len(corpus.classes) < 2:
        raise UserError(f"The training data in {corpus.folder} has one class only: {corpus.classes[0]}.")
    pretrained = None
    if settings.pretrained_model_dir:
        pretrained = RunFolder.trained(settings.pretrained_model_dir, "pretrained_model_dir")
        pretrained.check_vocabulary(corpus)
        known = {name: pretrained.description().settings[name] for name in _ARCHITECTURE}
        resolve(ClassifierSettings, given, known, f"the model in {pretrained.path}")
        given = {**given, **known}
    settings = resolve(ClassifierSettings, given, _sizes(corpus), f"the data in {corpus.folder}")
    _train(_CLASSIFY, settings, corpus, pretrained)


def evaluate(given: Mapping[str, Any]) -> None:
    """Writes a classifier's error, or a language model's perplexity, to metrics.json in --eval_dir.

    It uses the averaged weights and whole documents, in float32 and without dropout, so the flags that
    only concern training are accepted and have no effect.
    """
    settings = EvaluationSettings(**given)
    run, corpus = (
        RunFolder.trained(settings.checkpoint_dir, "checkpoint_dir"),
        Corpus(Path(settings.data_dir)),
    )
    run.check_vocabulary(corpus)
    description, folder = run.description(), Path(settings.eval_dir)
    sizes = [*_ARCHITECTURE, "vocab_size", "num_classes", "cl_num_layers", "cl_hidden_size"]
    known = {name: description.settings[name] for name in sizes}
    settings = resolve(EvaluationSettings, given, known, f"the model in {run.path}")
    documents = corpus.documents(Split[settings.eval_data.upper()])
    if not len(documents):
        raise UserError(f"--eval_data: {corpus.folder} has no {settings.eval_data} documents.")
    documents = documents.sample(settings.num_examples or len(documents))
    folder.mkdir(parents=True, exist_ok=True)

    start_tensorflow()
    from advtext.models.classifier import Classifier
    from advtext.models.language_model import LanguageModel
    from advtext.training.reporter import write_summaries
    from advtext.training.scoring import Scorer, describe

    model = (Classifier if description.stage == _CLASSIFY else LanguageModel)(
        settings, corpus.vocabulary.counts
    )
    progress = run.restore(model.named_weights(), "averages/")
    metrics = Scorer(model, settings.batch_size).metrics(
        _relabel(documents, corpus.classes, description.classes)
    )
    write_record(folder / "metrics.json", {**metrics, "split": settings.eval_data, "step": progress.step})
    write_summaries(folder, settings.eval_data, metrics, progress.step)
    print(f"{run.path}, step {progress.step:,}: {settings.eval_data} {describe(metrics)}")


def _sizes(corpus: Corpus) -> dict[str, int]:
    return {"vocab_size": len(corpus.vocabulary), "num_classes": len(corpus.classes)}


def _relabel(documents: Documents, old_classes: list[str], new_classes: list[str]) -> Documents:
    """Matches classes by name: the corpus to score need not be the one that the model was trained on."""
    numbers = {name: number for number, name in enumerate(new_classes)}
    table = np.array([*(numbers.get(name, NO_CLASS) for name in old_classes), NO_CLASS])
    return dataclasses.replace(documents, labels=table[documents.labels])


def _train(stage: str, settings: TrainingSettings, corpus: Corpus, pretrained: RunFolder | None) -> None:
    run, chief = RunFolder(Path(settings.train_dir)), is_chief()
    origin = None
    if pretrained:
        origin = hashlib.sha256(
            f"{pretrained.description()} {pretrained.progress().step}".encode()
        ).hexdigest()
    description = Description(
        stage, settings.decisive(), corpus.classes, corpus.vocabulary.digest, corpus.digest, origin
    )
    with exclusive(run.path) if chief else contextlib.nullcontext():
        run.check_can_hold(description, corpus)
        step = run.progress().step
        if step > settings.max_steps:
            raise UserError(f"{run.path} is at step {step:,}, past --max_steps. Choose another --train_dir.")
        if step == settings.max_steps:
            print(f"{run.path} has already reached step {step:,}.")
            return
        if chief and not step:
            run.create(description, corpus)
        start_tensorflow()
        from advtext.training.loop import train

        train(settings, corpus, run, pretrained, chief)
