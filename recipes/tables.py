"""The tables that reproduce runs, by their names for --table."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from advtext.recipes import paper, ulmfit
from advtext.recipes.rows import Recipe

ADVERSARIAL, ULMFIT = "adversarial", "ulmfit"
ROWS = paper.ROWS | ulmfit.ROWS


class Table(NamedTuple):
    rows: Mapping[str, list[str]]  # By data set.
    scales: Mapping[str, Callable[[str], Recipe]]


TABLES = {ADVERSARIAL: Table(paper.TABLES, paper.SCALES), ULMFIT: Table(ulmfit.TABLES, ulmfit.SCALES)}


def table_of(row: str) -> str:
    return ADVERSARIAL if row in paper.ROWS else ULMFIT
