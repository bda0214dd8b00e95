"""`advtext reproduce`: runs the stages for every row of one of the paper's tables, then the report."""

import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from advtext.data.corpus import RECORD_FILE, Corpus
from advtext.data.documents import Split
from advtext.data.stages import gen_data, gen_vocab
from advtext.errors import UserError
from advtext.files import exclusive, read_record, write_record
from advtext.recipes import estimate, published
from advtext.recipes.paper import FIGURE_EPSILON, ROWS, SCALES, TABLES, Recipe
from advtext.recipes.plan import Flags
from advtext.recipes.result import Result, pack
from advtext.reports.paper import report
from advtext.settings import ClassifierSettings, PretrainSettings, ReproductionSettings
from advtext.training.run_folder import RunFolder, rank
from advtext.training.runtime import machine, start_tensorflow
from advtext.training.stages import pretrain_lm, train_classifier

_REQUEST, _RESULTS, _REPORT = "request.json", "results", "report.md"
_ROWS_OF_FIGURE = ("baseline", "at", "vat")
_SPLITS_OF_RT = 5


def reproduce(given: Mapping[str, Any]) -> None:
    """Trains every row of a data set's table in the paper, and writes report.md. Run it again to carry on."""
    settings = ReproductionSettings(**given)
    folder = Path(settings.output_dir or f"runs/{settings.dataset}-{settings.scale}")
    recipe, rows = _recipe(settings), _rows(settings)
    seeds = settings.seeds or (_SPLITS_OF_RT if settings.dataset == "rt" and settings.scale != "smoke" else 1)
    with exclusive(folder):
        write_record(folder / _REQUEST, _check_request(folder, settings, recipe))
        tables = [_Table(settings, recipe, folder, seed) for seed in range(seeds)]
        if left := sum(sum(table.seconds_left(rows)) for table in tables):
            print(
                f"\nOn this machine, expect the rest to take roughly {estimate.in_words(left)}.", flush=True
            )
        if settings.estimate_only:
            return
        for table in tables:
            for name in rows:
                table.finish(name)
        report({"results_dir": str(folder / _RESULTS), "output": str(folder / _REPORT)})


def _recipe(settings: ReproductionSettings) -> Recipe:
    searched: Flags = {
        name: tuple(map(float, values.split(",")))
        for name in ("epsilons", "keep_probs")
        if (values := getattr(settings, name))
    }
    if not all(0 < value <= 1 for value in searched.get("keep_probs", ())):
        raise UserError("--keep_probs must be above 0 and at most 1.")
    return dataclasses.replace(SCALES[settings.scale](settings.dataset), **searched)


def _rows(settings: ReproductionSettings) -> list[str]:
    """Each after the row that it follows."""
    table = TABLES[settings.dataset]
    wanted = [name.strip().lower() for name in settings.rows.split(",")] if settings.rows else table
    if unknown := set(wanted) - set(table):
        raise UserError(f"--rows: {settings.dataset} has no row {min(unknown)!r}. It has {', '.join(table)}.")

    def lineage(name: str) -> list[str]:
        return [*lineage(ROWS[name].follows), name] if name else []

    return list(dict.fromkeys(each for name in wanted for each in lineage(name)))


def _check_request(folder: Path, settings: ReproductionSettings, recipe: Recipe) -> Flags:
    """What makes two commands the same table."""
    request: Flags = {"dataset": settings.dataset, "scale": settings.scale}
    request |= {name: list(getattr(recipe, name)) for name in ("epsilons", "keep_probs")}
    for flag in ("input_dir", "amazon_unlabeled_input_file"):
        request[flag] = (name := getattr(settings, flag)) and str(Path(name).resolve())
    taken = [name for name in (_RESULTS, _REPORT, f"data/{RECORD_FILE}") if (folder / name).exists()]
    if taken and (folder / _REQUEST).exists():
        earlier = read_record(folder / _REQUEST)
        if changed := [name for name, value in request.items() if earlier.get(name) != value]:
            raise UserError(
                f"{folder} holds a table with another --{changed[0]}. Choose another --output_dir."
            )
    elif taken:
        raise UserError(f"--output_dir: {folder / taken[0]} would be overwritten. Choose another folder.")
    return request


class _Table:
    """One seed's rows."""

    def __init__(self, settings: ReproductionSettings, recipe: Recipe, folder: Path, seed: int) -> None:
        self._settings, self._recipe, self._folder, self._seed = settings, recipe, folder, seed
        split_seed = seed if settings.dataset == "rt" else 0
        data = folder / (f"data-{split_seed}" if split_seed else "data")
        if not (data / RECORD_FILE).exists():
            source = {"dataset": settings.dataset, f"{settings.dataset}_input_dir": settings.input_dir}
            source["amazon_unlabeled_input_file"] = settings.amazon_unlabeled_input_file
            gen_vocab(source | recipe.text | {"rt_split_seed": split_seed, "output_dir": str(data)})
            gen_data({"output_dir": str(data)})
        self._corpus = Corpus(data)
        if not all(len(self._corpus.documents(split)) for split in (Split.VALID, Split.TEST)):
            raise UserError(f"{settings.input_dir} has too few documents to validate and to test on.")

    def seconds_left(self, rows: list[str]) -> Iterator[float]:
        """For each run that is not finished. Searched settings do not change a run's cost."""
        rows = [name for name in rows if not self._result_path(name).exists()]
        models = {ROWS[name].model for name in rows if ROWS[name].pretrained}
        for settings in (
            *(PretrainSettings(**self._pretraining(model)) for model in models),
            *(
                ClassifierSettings(**self._trial(name, candidate))
                for name in rows
                for candidate in self._recipe.candidates(ROWS[name])
            ),
        ):
            if share := 1 - RunFolder(Path(settings.train_dir)).progress().step / settings.max_steps:
                yield share * estimate.seconds(settings, self._corpus)

    def finish(self, name: str) -> None:
        row, path = ROWS[name], self._result_path(name)
        if path.exists():
            return
        print(f"\n== {published.NAMES[self._settings.dataset]}, seed {self._seed}: {name}", flush=True)
        pretraining_seconds = 0.0
        if row.pretrained:
            pretrain_lm(flags := self._pretraining(row.model))
            pretraining_seconds = RunFolder(Path(flags["train_dir"])).progress().seconds
        inherited = Result.load(self._result_path(row.follows)).searched if row.follows else {}
        trials: list[dict[str, Any]] = []
        runs = []
        for candidate in self._recipe.candidates(row):
            train_classifier(flags := inherited | self._trial(name, candidate))
            whole = RunFolder(Path(flags["train_dir"]))
            runs.append((whole, whole.best() if flags.get("keep_best") else whole))
            validation = runs[-1][1].progress().validations[-1]
            trials.append(
                {"searched": inherited | candidate, "seconds": whole.progress().seconds, **validation}
            )
        best = min(range(len(trials)), key=lambda it: rank(trials[it]))
        whole, chosen = runs[best]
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
            pretraining_seconds=pretraining_seconds,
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
        return self._folder / _RESULTS / f"{self._settings.dataset}-{name}-seed{self._seed}.json"

    def _run(self, name: str) -> Flags:
        train_dir = self._folder / f"seed{self._seed}" / name
        return {"seed": self._seed, "data_dir": str(self._corpus.folder), "train_dir": str(train_dir)}

    def _pretraining(self, model: str) -> Flags:
        return self._recipe.model(model) | self._recipe.pretraining | self._run(f"pretraining/{model}")

    def _trial(self, name: str, candidate: Flags) -> Flags:
        row, trial = ROWS[name], "".join(f"/{flag}={value:g}" for flag, value in candidate.items())
        flags = self._recipe.classifier_of(row) | candidate | self._run(name + trial)
        if row.pretrained:
            flags["pretrained_model_dir"] = self._pretraining(row.model)["train_dir"]
        if self._settings.dataset == "imdb" and name in _ROWS_OF_FIGURE:
            flags["curve_norm_length"] = FIGURE_EPSILON
        return flags
