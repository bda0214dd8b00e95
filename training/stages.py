"""The stages that train and evaluate. Each checks its input before it loads TensorFlow."""

import contextlib
import dataclasses
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from advtext.data.corpus import NO_CLASS, Corpus, Documents
from advtext.data.documents import Split
from advtext.errors import UserError
from advtext.files import exclusive, write_record
from advtext.settings import (
    ClassifierSettings,
    EvaluationSettings,
    PretrainSettings,
    Sizes,
    TrainingSettings,
    resolve,
)
from advtext.training.cluster import is_chief
from advtext.training.run_folder import CLASSIFY, PRETRAIN, Description, RunFolder
from advtext.training.runtime import start_tensorflow
from advtext.training.start import Start, prepare


def pretrain_lm(given: Mapping[str, Any]) -> None:
    """Trains a language model on the training and the unlabelled text. Run it again to resume."""
    _train(PretrainSettings, given)


def train_classifier(given: Mapping[str, Any]) -> None:
    """Trains a classifier, from a language model or from scratch. Run it again to resume."""
    _train(ClassifierSettings, given)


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
    known, folder = Sizes.recorded(run.description().settings), Path(settings.eval_dir)
    settings = resolve(EvaluationSettings, given, known, f"the model in {run.path}")
    split = Split[settings.eval_data.upper()]
    documents = corpus.documents(split)
    if not len(documents):
        raise UserError(f"--eval_data: {corpus.folder} has no {settings.eval_data} documents.")
    documents = documents.sample(settings.num_examples or len(documents))
    folder.mkdir(parents=True, exist_ok=True)
    metrics = score(run, documents, corpus.classes, split, settings.batch_size)
    write_record(folder / "metrics.json", metrics)
    from advtext.training.reporter import write_summaries

    numbers = {name: value for name, value in metrics.items() if name not in ("split", "step")}
    write_summaries(folder, settings.eval_data, numbers, metrics["step"])


def score(
    run: RunFolder, documents: Documents, classes: list[str], split: Split, batch_size: int = 256
) -> dict[str, Any]:
    """Prints and returns the contents of metrics.json. `classes` names the labels of `documents`."""
    start_tensorflow()
    from advtext.training.scoring import Scorer, describe

    metrics = Scorer.of_run(run, batch_size).metrics(_relabel(documents, classes, run.description().classes))
    step = run.progress().step
    print(f"{run.path}, step {step:,}: {split.name.lower()} {describe(metrics)}")
    return {**metrics, "split": split.name.lower(), "step": step}


def _sizes(corpus: Corpus) -> dict[str, int]:
    return {"vocab_size": len(corpus.vocabulary), "num_classes": len(corpus.classes)}


def _relabel(documents: Documents, old_classes: list[str], new_classes: list[str]) -> Documents:
    """Matches classes by name: the corpus to score need not be the one that the model was trained on."""
    numbers = {name: number for number, name in enumerate(new_classes)}
    table = np.array([*(numbers.get(name, NO_CLASS) for name in old_classes), NO_CLASS])
    return dataclasses.replace(documents, labels=table[documents.labels])


def _train(kind: type[TrainingSettings], given: Mapping[str, Any]) -> None:
    settings, stage = kind(**given), CLASSIFY if kind is ClassifierSettings else PRETRAIN
    corpus = Corpus(Path(settings.data_dir))
    if stage == CLASSIFY and len(corpus.classes) < 2:
        raise UserError(f"The training data in {corpus.folder} has one class only: {corpus.classes[0]}.")
    start = Start.find(settings, corpus)
    given = {**given, **start.sizes(kind, given)}
    settings = resolve(kind, given, _sizes(corpus), f"the data in {corpus.folder}")
    started, run, chief = time.monotonic(), RunFolder(Path(settings.train_dir)), is_chief()
    description = Description(
        stage, settings.decisive(), corpus.classes, corpus.vocabulary.digest, corpus.digest, start.digest()
    )
    with exclusive(run.path) if chief else contextlib.nullcontext():
        run.check_can_hold(description, corpus)
        progress = run.progress()
        step = progress.step
        if step > settings.max_steps:
            raise UserError(f"{run.path} is at step {step:,}, past --max_steps. Choose another --train_dir.")
        if step == settings.max_steps or 0 < 60 * settings.max_minutes <= progress.seconds:
            print(f"{run.path} has already reached step {step:,}.")
            return
        if chief and not step:
            run.create(description, corpus)
        if not step:
            start = prepare(start, settings, corpus, run, chief)
        start_tensorflow()
        from advtext.training.loop import train

        train(settings, corpus, run, start, chief, started - progress.seconds)
