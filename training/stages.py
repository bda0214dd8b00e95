"""The stages that train. Each checks its input before it loads TensorFlow."""

import contextlib
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from advtext.data.corpus import Corpus
from advtext.errors import UserError
from advtext.files import exclusive
from advtext.setting_fields import resolve
from advtext.settings import ClassifierSettings, PretrainSettings, TrainingSettings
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


def _sizes(corpus: Corpus) -> dict[str, int]:
    return {"vocab_size": len(corpus.vocabulary), "num_classes": len(corpus.classes)}


def _train(kind: type[TrainingSettings], given: Mapping[str, Any]) -> None:
    settings, stage = kind(**given), CLASSIFY if kind is ClassifierSettings else PRETRAIN
    corpus = Corpus(Path(settings.data_dir))
    if stage == CLASSIFY and len(corpus.classes) < 2:
        raise UserError(f"The training data in {corpus.folder} has one class only: {corpus.classes[0]}.")
    if stage == CLASSIFY and corpus.source.get("label_gain"):
        given = {"label_gain": True, **given}
    if settings.schedule != "exponential" and not settings.schedule_steps:
        given = {**given, "schedule_steps": settings.max_steps}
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
            run.create(description, corpus.vocabulary, corpus.source, start.partner)
        if not step:
            start = prepare(start, settings, corpus, run, chief)
        start_tensorflow()
        from advtext.training.loop import train

        train(settings, corpus, run, start, chief, started - progress.seconds)
