"""The stage that scores a run."""

import dataclasses
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from advtext.data.corpus import NO_CLASS, Corpus, Documents
from advtext.data.documents import Split
from advtext.data.headers import Wanted
from advtext.data.inputs import Input, class_key
from advtext.data.own_files import rows_to_test
from advtext.data.tokenizer import tokens_of
from advtext.errors import UserError
from advtext.files import write_record
from advtext.setting_fields import resolve
from advtext.settings import EvaluationSettings, Sizes
from advtext.training.run_folder import CLASSIFY, RunFolder
from advtext.training.runtime import start_tensorflow

METRICS, PAGE, FIGURE = "metrics.json", "evaluation.md", "evaluation.png"
_EPSILONS = (0.0, 0.25, 0.5, 1.0, 2.0, 3.0, 5.0, 8.0)


def evaluate(given: Mapping[str, Any]) -> None:
    """Writes a classifier's error, or a language model's perplexity, to metrics.json in --eval_dir.

    It uses the averaged weights and whole documents, in float32 and without dropout, so the flags that
    only concern training are accepted and have no effect.
    """
    settings = EvaluationSettings(**given)
    while not settings.run_once and not RunFolder(Path(settings.checkpoint_dir)).has_checkpoint():
        print(f"Waiting for a checkpoint in {settings.checkpoint_dir}.", flush=True)
        time.sleep(settings.eval_interval_secs)
    run = (RunFolder.classifier if settings.test else RunFolder.trained)(
        settings.checkpoint_dir, "checkpoint_dir"
    )
    known, folder = Sizes.recorded(run.description().settings), Path(settings.eval_dir)
    settings = resolve(EvaluationSettings, given, known, f"the model in {run.path}")
    split = Split[settings.eval_data.upper()]
    documents, classes = _own_file(settings, run) if settings.test else _of_corpus(settings, run, split)
    documents = documents.sample(settings.num_examples or len(documents))
    while True:
        metrics = score(
            run, documents, classes, split, folder, settings.batch_size, settings.robustness_examples
        )
        from advtext.training.reporter import write_summaries

        numbers = {
            name: value
            for name, value in metrics.items()
            if isinstance(value, int | float) and name != "step"
        }
        write_summaries(folder, settings.eval_data, numbers, metrics["step"])
        if settings.run_once:
            return
        while run.progress().step == metrics["step"]:
            time.sleep(settings.eval_interval_secs)


def _of_corpus(settings: EvaluationSettings, run: RunFolder, split: Split) -> tuple[Documents, list[str]]:
    corpus = Corpus(Path(settings.data_dir))
    run.check_vocabulary(corpus)
    if not len(documents := corpus.documents(split)):
        raise UserError(f"--eval_data: {corpus.folder} has no {settings.eval_data} documents.")
    return documents, corpus.classes


def _own_file(settings: EvaluationSettings, run: RunFolder) -> tuple[Documents, list[str]]:
    vocabulary, tokenization, classes = run.vocabulary(), run.tokenization(), run.description().classes
    wanted = Wanted.given_or_recorded(settings.text_column, settings.label_column, run.source())
    rows, encoded, labels = Input(settings.test, settings, wanted, True, "test"), [], []
    numbers = {class_key(name): number for number, name in enumerate(classes)}
    for text, label in rows_to_test(rows, print):
        if label:
            encoded.append(vocabulary.encode(tokens_of(text, tokenization)))
            labels.append(numbers.get(class_key(label), NO_CLASS))
    return dataclasses.replace(
        Documents.unlabelled(encoded, len(vocabulary) - 1), labels=np.array(labels)
    ), classes


def score(
    run: RunFolder,
    documents: Documents,
    classes: list[str],
    split: Split,
    folder: Path,
    batch_size: int = 256,
    robustness_examples: int = 0,
) -> dict[str, Any]:
    """Writes metrics.json to `folder`, and a classifier's page. `classes` names the documents' labels."""
    start_tensorflow()
    from advtext.reports import classification
    from advtext.training.probing import Probe
    from advtext.training.scoring import Scorer, describe

    scorer, description = Scorer.of_run(run, batch_size), run.description()
    metrics: dict[str, Any] = {"split": split.name.lower(), "step": scorer.step}
    folder.mkdir(parents=True, exist_ok=True)
    if description.stage != CLASSIFY:
        metrics |= scorer.metrics(documents)
    else:
        documents = _relabel(documents, classes, description.classes)
        parts = scorer.parts(documents)
        metrics |= scorer.errors(parts, documents.labels)
        metrics |= classification.details(scorer.combined(parts), documents.labels, description.classes)
        if len(
            sample := documents.take(np.flatnonzero(documents.labels != NO_CLASS)).sample(robustness_examples)
        ):
            errors = Probe(scorer.model).errors(sample, _EPSILONS)
            metrics["robustness"] = {"examples": len(sample), "epsilons": _EPSILONS, **errors}
        classification.write_page(metrics, folder / PAGE, folder / FIGURE)
    write_record(folder / METRICS, metrics)
    print(f"{run.path}, step {scorer.step:,}: {metrics['split']} {describe(metrics)}", flush=True)
    if "macro_f1" in metrics:
        interval = "95% interval {:.2f} to {:.2f}".format(*metrics["error_interval"])
        print(f"  {interval}, macro-F1 {metrics['macro_f1']:.3f}. See {folder / PAGE}.")
    return metrics


def _relabel(documents: Documents, old_classes: list[str], new_classes: list[str]) -> Documents:
    """Matches classes by name: the corpus to score need not be the one that the model was trained on."""
    numbers = {name: number for number, name in enumerate(new_classes)}
    table = np.array([*(numbers.get(name, NO_CLASS) for name in old_classes), NO_CLASS])
    return dataclasses.replace(documents, labels=table[documents.labels])
