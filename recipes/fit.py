"""`advtext fit`: runs the stages on a user's files, with settings chosen for the data and the time."""

import dataclasses
import hashlib
import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from advtext.data.corpus import Corpus
from advtext.data.documents import Split
from advtext.data.stages import gen_data, gen_vocab
from advtext.errors import UserError
from advtext.files import exclusive, write_record
from advtext.recipes import budget
from advtext.recipes.plan import Plan
from advtext.settings import Columns, FitSettings
from advtext.training.run_folder import MODEL_FILES, RunFolder
from advtext.training.stages import score, train_classifier

_INPUTS = {"train": "train_file", "unlabeled": "unlabeled_file", "test": "test_file"}
_PLAN, _METRICS, _WORK = "plan.json", "metrics.json", "unfinished"


def fit(given: Mapping[str, Any]) -> None:
    """Trains a classifier on labelled and unlabelled text, in the time that it is given."""
    started, settings = time.monotonic(), FitSettings(**given)
    folder = Path(settings.output_dir)
    request = _request(settings)
    repeated = Plan.to_repeat(Path(settings.plan_file), given) if settings.plan_file else None
    with exclusive(folder):
        plan = _open_plan(folder, request, repeated)
        if not plan.finished:
            _carry_out(plan, settings, started - plan.seconds)
        if (folder / _WORK).exists():
            shutil.rmtree(folder / _WORK)
    print(f"The model is in {folder}, after {plan.seconds / 60:.1f} minutes. Use it with `advtext predict`.")


def _request(settings: FitSettings) -> dict[str, Any]:
    """What makes two commands the same fit."""
    request = settings.decisive()
    for flag in (*_INPUTS, "word_vectors_file", "plan_file"):
        request[flag] = None
        if name := getattr(settings, flag):
            if not Path(name).is_file():
                raise UserError(f"--{flag}: there is no file {name}.")
            with Path(name).open("rb") as file:
                request[flag] = hashlib.file_digest(file, "sha256").hexdigest()
    return request


def _open_plan(folder: Path, request: dict[str, Any], repeated: Plan | None) -> Plan:
    """The plan of the fit that the folder holds, or a new one where that loses nothing."""
    earlier = Plan.load(folder / _PLAN) if (folder / _PLAN).exists() else None
    if earlier and (earlier.finished or _round(folder, 1).has_checkpoint()):
        if changed := [name for name, value in request.items() if earlier.request.get(name) != value]:
            raise UserError(f"{folder} holds a fit with another --{changed[0]}. Choose another --output_dir.")
        return earlier
    for name in (*MODEL_FILES, _METRICS, *([] if earlier else [_WORK])):
        if (folder / name).exists():
            raise UserError(f"--output_dir: {folder / name} would be overwritten. Choose another folder.")
    plan = (
        Plan(request, repeated.vocabulary, repeated.rounds) if repeated else Plan(request, budget.VOCABULARY)
    )
    plan.save(folder / _PLAN)
    return plan


def _round(folder: Path, number: int) -> RunFolder:
    return RunFolder(folder / _WORK / str(number))


def _carry_out(plan: Plan, settings: FitSettings, started: float) -> None:
    folder = Path(settings.output_dir)
    data = folder / _WORK / "data"
    if not _round(folder, 1).has_checkpoint():
        source = {flag: getattr(settings, name) for name, flag in _INPUTS.items()} | settings.decisive(
            Columns
        )
        gen_vocab({"dataset": "csv", "output_dir": str(data), **source, **plan.vocabulary})
        gen_data({"output_dir": str(data)})
    corpus = Corpus(data)
    if not plan.rounds:
        choice = budget.choose(corpus, settings, time.monotonic() - started)
        plan.minutes, plan.closing_seconds, plan.rounds = dataclasses.astuple(choice)
        print(f"The budget is {plan.minutes:g} min.")
    run = _round(folder, plan.done)
    while True:
        plan.seconds = time.monotonic() - started
        plan.allot_time()
        plan.save(folder / _PLAN)
        if plan.done == len(plan.rounds):
            break
        print(f"\nRound {plan.done + 1} of {len(plan.rounds)}")
        start = {"word_vectors_file": settings.word_vectors_file}
        if plan.done:
            start = {"pretrained_model_dir": str(run.path), "teacher_dir": str(run.path)}
        run = _round(folder, plan.done + 1)
        train_classifier(
            {**plan.rounds[plan.done], **start, "data_dir": str(data), "train_dir": str(run.path)}
        )
        plan.finish_round(run.progress().step)
    metrics = _metrics(run, corpus)
    run.copy_model(folder)
    write_record(folder / _METRICS, metrics)
    plan.seconds, plan.finished = time.monotonic() - started, True
    plan.save(folder / _PLAN)


def _metrics(run: RunFolder, corpus: Corpus) -> dict[str, Any]:
    """On the test file, or else on the rows that were held out."""
    for split in (Split.TEST, Split.VALID):
        if len(documents := corpus.documents(split)):
            return score(run, documents, corpus.classes, split)
    print("The model is not scored: there is no --test file, and too few labels to hold any out.")
    return {"split": None, "examples": 0, "error_percent": None}
