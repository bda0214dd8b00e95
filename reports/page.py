"""`advtext report`: one page for all the results of reproduce in a folder."""

import collections
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from advtext.errors import UserError
from advtext.files import write_text
from advtext.recipes import published
from advtext.recipes.result import Result
from advtext.recipes.tables import ADVERSARIAL, ROWS, table_of
from advtext.reports import adversarial, ulmfit
from advtext.reports.result_rows import Rows
from advtext.settings import ReportSettings

_TITLE = "# The paper's tables, reproduced"
_KEY = """`advtext report` writes this page. Errors are percentages of the test set. *Published* is from
Miyato, Dai & Goodfellow (ICLR 2017) unless a table names another paper. Epsilon, *keep* (the share of
embedding dimensions that dropout keeps) and any early stop were chosen on validation data, and only the
chosen model was tested. *Minutes* trained that model, without pretraining or the search. With one seed,
the 95% interval is Wilson's and *p* is McNemar's exact test against the baseline; neither covers the
spread between seeds. With several, both are Student's t over the seeds."""


def report(given: Mapping[str, Any]) -> None:
    """Writes the paper's tables and figure from the results of reproduce, beside the published numbers."""
    settings = ReportSettings(**given)
    output, parts = Path(settings.output), [_TITLE, _KEY]
    if output.exists() and not output.read_bytes().startswith(_TITLE.encode()):
        raise UserError(f"--output: {output} is not an earlier report, and would be overwritten.")
    groups = _read(Path(settings.results_dir))
    output.parent.mkdir(parents=True, exist_ok=True)
    for (table, dataset, scale), rows in sorted(groups.items(), key=lambda group: group[0][0]):
        parts += (adversarial if table == ADVERSARIAL else ulmfit).sections(dataset, scale, rows, output)
    write_text(output, "\n\n".join(parts) + "\n")
    print(f"Wrote {output}.")


def _read(folder: Path) -> dict[tuple[str, str, str], Rows]:
    paths = (path for dataset in published.NAMES for path in sorted(folder.rglob(f"{dataset}-*-seed*.json")))
    groups: dict[tuple[str, str, str], Rows] = collections.defaultdict(lambda: collections.defaultdict(list))
    corpora: dict[tuple[str, str, str, int], str] = {}
    for path in paths:
        result = Result.load(path)
        group = table_of(result.row), result.dataset, result.scale
        runs, corpus = groups[group][result.row], corpora.setdefault((*group, result.seed), result.corpus)
        if corpus != result.corpus or result.seed in (run.seed for run in runs):
            raise UserError(f"{path} repeats another result in {folder}, or comes from other data.")
        runs.append(result)
    if not groups:
        raise UserError(f"--results_dir: {folder} holds no results of reproduce.")
    return {key: {name: rows[name] for name in ROWS if name in rows} for key, rows in groups.items()}
