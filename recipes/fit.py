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
from advtext.data.tables import files_in
from advtext.data.tfds_tables import is_tfds_name
from advtext.errors import UserError
from advtext.files import exclusive, write_record
from advtext.recipes import budget
from advtext.recipes.plan import PRETRAINS, Plan
from advtext.settings import Columns, FitSettings
from advtext.training.evaluation import FIGURE, METRICS, PAGE, score
from advtext.training.run_folder import RunFolder
from advtext.training.stages import pretrain_lm, train_classifier

_INPUTS = {"train": "train_file", "unlabeled": "unlabeled_file", "test": "test_file"}
_PLAN, _WORK = "plan.json", "unfinished"


def fit(given: Mapping[str, Any]) -> None:
    """Trains a classifier on labelled and unlabelled text, in the time that it is given."""
    started, settings = time.monotonic(), FitSettings(**given)
    folder = Path(settings.output_dir)
    for name in filter(None, (getattr(settings, flag) for flag in _INPUTS)):
        if folder.resolve().is_relative_to(Path(name).resolve()):
            raise UserError(f"--output_dir must be outside {name}, or the model would be read as text.")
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
        name = getattr(settings, flag)
        request[flag] = (name or None) if not name or is_tfds_name(name) else _digest(Path(name), flag)
    return request


def _digest(path: Path, flag: str) -> str:
    if path.is_dir() and flag in _INPUTS:
        parts = (f"{each.relative_to(path)} {_digest(each, flag)}" for each in files_in(path))
        return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()
    if not path.is_file():
        raise UserError(
            f"--{flag}: there is no file {path}. (A data set of tensorflow-datasets is tfds:NAME.)"
        )
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _open_plan(folder: Path, request: dict[str, Any], repeated: Plan | None) -> Plan:
    """The plan of the fit that the folder holds, or a new one where that loses nothing."""
    earlier = Plan.load(folder / _PLAN) if (folder / _PLAN).exists() else None
    if earlier and (earlier.finished or _round(folder, 1).has_checkpoint()):
        recorded = FitSettings.recorded(earlier.request) | earlier.request
        if changed := [name for name, value in request.items() if recorded.get(name) != value]:
            raise UserError(f"{folder} holds a fit with another --{changed[0]}. Choose another --output_dir.")
        return earlier
    RunFolder(folder).check_is_free("output_dir", METRICS, PAGE, FIGURE, *([] if earlier else [_WORK]))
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
        flags = plan.rounds[plan.done] | {"data_dir": str(data)}
        flags |= (
            {"pretrained_model_dir": str(run.path)}
            if plan.done
            else {"word_vectors_file": settings.word_vectors_file}
        )
        flags |= {"teacher_dir": str(run.path)} if plan.has_classifier() else {}
        run = _round(folder, plan.done + 1)
        flags["train_dir"] = str(run.path)
        if flags.pop(PRETRAINS, False):
            pretrain_lm(flags)
        else:
            train_classifier(flags | {"class_weights": settings.class_weights})
        plan.finish_round(run.progress().step)
    run.copy_model(folder)
    _score(RunFolder(folder), corpus)
    plan.seconds, plan.finished = time.monotonic() - started, True
    plan.save(folder / _PLAN)


def _score(run: RunFolder, corpus: Corpus) -> None:
    """On the test file, or else on the rows that were held out."""
    for split in (Split.TEST, Split.VALID):
        if len(documents := corpus.documents(split)):
            score(run, documents, corpus.classes, split, run.path)
            return
    print("The model is not scored: there is no --test file, and too few labels to hold any out.")
    write_record(run.path / METRICS, {"split": None, "examples": 0, "error_percent": None})
