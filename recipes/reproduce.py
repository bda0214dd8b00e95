"""`advtext reproduce`: runs the stages for every row of one of the paper's tables, then the report."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from advtext.data.corpus import RECORD_FILE, Corpus
from advtext.data.documents import Split
from advtext.data.stages import gen_data, gen_vocab
from advtext.errors import UserError
from advtext.files import exclusive, read_record, write_record
from advtext.recipes import estimate
from advtext.recipes.general import General
from advtext.recipes.plan import Flags
from advtext.recipes.rows import Recipe
from advtext.recipes.runner import RESULTS, Runner
from advtext.recipes.tables import ADVERSARIAL, ROWS, TABLES
from advtext.reports.page import report
from advtext.settings import ReproductionSettings

_REQUEST, _REPORT = "request.json", "report.md"
_SEEDS = {"rt": 5, "trec": 3}


def reproduce(given: Mapping[str, Any]) -> None:
    """Trains every row of a paper's table for a data set, and writes report.md. Run it again to carry on."""
    settings = _with_defaults(ReproductionSettings(**given))
    folder, recipe, rows = Path(settings.output_dir), _recipe(settings), _rows(settings)
    with exclusive(folder):
        write_record(folder / _REQUEST, _check_request(folder, settings, recipe))
        corpora = [_corpus(settings, recipe, seed) for seed in range(settings.seeds)]
        stand_in = corpora[0] if settings.scale == "smoke" else None
        general = General(Path(settings.general_dir), settings.general_input_file, recipe.text, stand_in)
        runners = [Runner(settings, recipe, corpus, general, seed) for seed, corpus in enumerate(corpora)]
        left = {run: seconds for runner in runners for run, seconds in runner.seconds_left(rows)}
        if left:
            duration = estimate.in_words(sum(left.values()))
            print(f"\nOn this machine, expect the rest to take roughly {duration}.", flush=True)
        if settings.estimate_only:
            return
        for runner in runners:
            for name in rows:
                runner.finish(name)
        report({"results_dir": str(folder / RESULTS), "output": str(folder / _REPORT)})


def _with_defaults(settings: ReproductionSettings) -> ReproductionSettings:
    dataset, scale = settings.dataset, settings.scale
    possible = [name for name, table in TABLES.items() if dataset in table.rows]
    table = settings.table or possible[0]
    if table not in possible:
        raise UserError(f"--table={table} has no rows for {dataset}. Leave it out.")
    if table == ADVERSARIAL and (settings.general_input_file or settings.general_dir):
        raise UserError("--general_input_file and --general_dir need --table=ulmfit.")
    if table != ADVERSARIAL and settings.keep_probs:
        raise UserError("--keep_probs is searched only in --table=adversarial.")
    if settings.general_input_file and not Path(settings.general_input_file).is_file():
        raise UserError(f"--general_input_file: there is no file {settings.general_input_file}.")
    folder = settings.output_dir or f"runs/{dataset}{'' if table == possible[0] else f'-{table}'}-{scale}"
    return dataclasses.replace(
        settings,
        table=table,
        output_dir=folder,
        general_dir=settings.general_dir or f"{folder}/general",
        seeds=settings.seeds or (1 if scale == "smoke" else _SEEDS.get(dataset, 1)),
    )


def _recipe(settings: ReproductionSettings) -> Recipe:
    searched: Flags = {
        name: tuple(map(float, values.split(",")))
        for name in ("epsilons", "keep_probs")
        if (values := getattr(settings, name))
    }
    if not all(0 < value <= 1 for value in searched.get("keep_probs", ())):
        raise UserError("--keep_probs must be above 0 and at most 1.")
    return dataclasses.replace(TABLES[settings.table].scales[settings.scale](settings.dataset), **searched)


def _rows(settings: ReproductionSettings) -> list[str]:
    """Each after the rows that it needs."""
    table = TABLES[settings.table].rows[settings.dataset]
    wanted = [name.strip().lower() for name in settings.rows.split(",")] if settings.rows else table
    if unknown := set(wanted) - set(table):
        raise UserError(f"--rows: {settings.dataset} has no row {min(unknown)!r}. It has {', '.join(table)}.")

    def lineage(name: str) -> list[str]:
        return [*lineage(ROWS[name].follows), *lineage(ROWS[name].partner), name] if name else []

    return list(dict.fromkeys(each for name in wanted for each in lineage(name)))


def _check_request(folder: Path, settings: ReproductionSettings, recipe: Recipe) -> Flags:
    """What makes two commands the same table."""
    request: Flags = {"dataset": settings.dataset, "table": settings.table, "scale": settings.scale}
    request |= {name: list(getattr(recipe, name)) for name in ("epsilons", "keep_probs")}
    for flag in ("input_dir", "amazon_unlabeled_input_file"):
        request[flag] = (name := getattr(settings, flag)) and str(Path(name).resolve())
    taken = [name for name in (RESULTS, _REPORT, f"data/{RECORD_FILE}") if (folder / name).exists()]
    if taken and (folder / _REQUEST).exists():
        earlier = {"table": ADVERSARIAL} | read_record(folder / _REQUEST)
        if changed := [name for name, value in request.items() if earlier.get(name) != value]:
            raise UserError(
                f"{folder} holds a table with another --{changed[0]}. Choose another --output_dir."
            )
    elif taken:
        raise UserError(f"--output_dir: {folder / taken[0]} would be overwritten. Choose another folder.")
    return request


def _corpus(settings: ReproductionSettings, recipe: Recipe, seed: int) -> Corpus:
    split_seed = seed if settings.dataset == "rt" else 0
    data = Path(settings.output_dir, f"data-{split_seed}" if split_seed else "data")
    if not (data / RECORD_FILE).exists():
        source = {"dataset": settings.dataset, f"{settings.dataset}_input_dir": settings.input_dir}
        source["amazon_unlabeled_input_file"] = settings.amazon_unlabeled_input_file
        gen_vocab(source | recipe.text | {"rt_split_seed": split_seed, "output_dir": str(data)})
        gen_data({"output_dir": str(data)})
    corpus = Corpus(data)
    if not all(len(corpus.documents(split)) for split in (Split.VALID, Split.TEST)):
        raise UserError(f"{settings.input_dir} has too few documents to validate and to test on.")
    return corpus
