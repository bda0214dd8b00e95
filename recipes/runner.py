"""Trains one seed's rows of a table: their language models, their searches, and their tests."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from advtext.data.corpus import Corpus
from advtext.data.documents import Split
from advtext.errors import UserError
from advtext.recipes import estimate, published
from advtext.recipes.general import General
from advtext.recipes.pacing import paced
from advtext.recipes.paper import FIGURE_EPSILON
from advtext.recipes.plan import Flags
from advtext.recipes.result import Result, pack
from advtext.recipes.rows import Recipe, Stage
from advtext.recipes.tables import ROWS
from advtext.settings import (
    Architecture,
    ClassifierSettings,
    PretrainSettings,
    ReproductionSettings,
    TrainingSettings,
)
from advtext.training.run_folder import RunFolder, rank
from advtext.training.runtime import machine, start_tensorflow
from advtext.training.stages import pretrain_lm, train_classifier

RESULTS = "results"
_ROWS_OF_FIGURE = ("baseline", "at", "vat")


class _Run(NamedTuple):
    kind: type[TrainingSettings]
    flags: Flags
    corpus: Corpus

    @property
    def folder(self) -> RunFolder:
        return RunFolder(Path(self.flags["train_dir"]))

    @property
    def chosen(self) -> RunFolder:
        return self.folder.best() if self.flags.get("keep_best") else self.folder


class Runner:
    def __init__(
        self, settings: ReproductionSettings, recipe: Recipe, corpus: Corpus, general: General, seed: int
    ) -> None:
        self._settings, self._recipe, self._corpus = settings, recipe, corpus
        self._general, self._seed = general, seed

    def seconds_left(self, rows: list[str]) -> Iterator[tuple[Path, float]]:
        """For each unfinished run, perhaps more than once. Searched settings do not change its cost."""
        for name in (name for name in rows if not self._result_path(name).exists()):
            trials = (self._trial(name, candidate) for candidate in self._recipe.candidates(ROWS[name]))
            for run in (*self._language_models(name), *trials):
                settings = run.kind(**run.flags)
                if share := 1 - run.folder.progress().step / settings.max_steps:
                    yield run.folder.path, share * estimate.seconds(settings, run.corpus)

    def finish(self, name: str) -> None:
        row, path = ROWS[name], self._result_path(name)
        if path.exists():
            return
        print(f"\n== {published.NAMES[self._settings.dataset]}, seed {self._seed}: {name}", flush=True)
        for run in self._language_models(name):
            pretrain_lm(run.flags)
        inherited = Result.load(self._result_path(row.follows)).searched if row.follows else {}
        trials: list[dict[str, Any]] = []
        runs = []
        for candidate in self._recipe.candidates(row):
            runs.append(run := self._trial(name, candidate))
            train_classifier(inherited | run.flags)
            validation = run.chosen.progress().validations[-1]
            trials.append(
                {"searched": inherited | candidate, "seconds": run.folder.progress().seconds, **validation}
            )
        best = min(range(len(trials)), key=lambda it: rank(trials[it]))
        whole, chosen, stages = runs[best].folder, runs[best].chosen, self._recipe.stages(row)
        result = Result(
            dataset=self._settings.dataset,
            scale=self._settings.scale,
            row=name,
            seed=self._seed,
            documents={split.name.lower(): len(self._corpus.documents(split)) for split in Split},
            corpus=self._corpus.digest,
            settings=chosen.description().settings | {"max_steps": chosen.progress().step},
            searched=trials[best]["searched"],
            trials=trials,
            curve=whole.progress().validations,
            seconds=whole.progress().seconds,
            pretraining_seconds=sum(
                (self._folder_of(each).progress().seconds for each in stages if not each.general), 0.0
            ),
            general=self._general.describe(stages[0].name) if stages and stages[0].general else {},
            **self._test(chosen, name),
        )
        print(f"{name}: test error {result.error_percent:.2f}%")
        result.save(path)

    def _test(self, run: RunFolder, name: str) -> dict[str, Any]:
        start_tensorflow()
        from advtext.models.neighbours import Neighbours
        from advtext.training.scoring import Scorer

        documents, scorer = self._corpus.documents(Split.TEST), Scorer.of_run(run)
        documents = documents.sample(self._recipe.test_examples or len(documents))
        wrong = scorer.log_probabilities(documents).argmax(1) != documents.labels
        words, around = self._corpus.vocabulary.words, {}
        if (
            self._settings.dataset == "imdb"
            and name in published.GOOD_AND_BAD
            and {"good", "bad"} <= set(words)
        ):
            neighbours = Neighbours(scorer.model.encoder.embedding.vectors(), words)
            around = {
                word: neighbours.around(word, other) for word, other in (("good", "bad"), ("bad", "good"))
            }
        return {
            "error_percent": 100 * float(wrong.mean()),
            "examples": len(wrong),
            "wrong": pack(wrong),
            "neighbours": around,
            "machine": machine(),
        }

    def _result_path(self, name: str) -> Path:
        return Path(
            self._settings.output_dir, RESULTS, f"{self._settings.dataset}-{name}-seed{self._seed}.json"
        )

    def _own_folder(self, name: str) -> RunFolder:
        return RunFolder(Path(self._settings.output_dir, f"seed{self._seed}", name))

    def _folder_of(self, stage: Stage) -> RunFolder:
        return (
            self._general.run(stage.name) if stage.general else self._own_folder(f"pretraining/{stage.name}")
        )

    def _language_models(self, name: str) -> Iterator[_Run]:
        stages = self._recipe.stages(ROWS[name])
        for place, stage in enumerate(stages):
            if not stage.general:
                flags = stage.flags | self._start(stages[:place]) | {"seed": self._seed}
                yield _run(PretrainSettings, flags, self._corpus, self._folder_of(stage))
            elif not self._general.is_imported(stage.name):
                yield _run(PretrainSettings, stage.flags, self._general.corpus, self._folder_of(stage))

    def _start(self, before: list[Stage]) -> Flags:
        """The flags that continue the stages `before`."""
        if not before:
            return {}
        flags: Flags = {"pretrained_model_dir": str(self._folder_of(before[-1]).path)}
        if before[0].general and self._general.is_imported(
            before[0].name
        ):  # Its sizes hold, not the recipe's.
            imported = self._folder_of(before[0])
            flags |= Architecture.recorded(imported.description().settings)
            if flags["backward_lstm"] != before[0].flags.get("backward_lstm", False):
                raise UserError(f"The model in {imported.path} reads in the other direction.")
        return flags | ({"transfer_vocabulary": True} if before[-1].general else {})

    def _trial(self, name: str, candidate: Flags) -> _Run:
        row, trial = ROWS[name], "".join(f"/{flag}={value:g}" for flag, value in candidate.items())
        flags = (
            self._recipe.classifier_of(row)
            | candidate
            | self._start(self._recipe.stages(row))
            | {"seed": self._seed}
        )
        if row.partner:
            flags["ensemble_dir"] = str(self._trial(row.partner, {}).chosen.path)
        if self._settings.dataset == "imdb" and name in _ROWS_OF_FIGURE:
            flags["curve_norm_length"] = FIGURE_EPSILON
        return _run(ClassifierSettings, flags, self._corpus, self._own_folder(name + trial))


def _run(kind: type[TrainingSettings], flags: Flags, corpus: Corpus, folder: RunFolder) -> _Run:
    paths = {"data_dir": str(corpus.folder), "train_dir": str(folder.path)}
    return _Run(kind, paced(flags | paths, kind, corpus), corpus)
