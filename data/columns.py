"""Chooses a table's columns of text and labels. Where that is not clear, it asks."""

from typing import NamedTuple

from advtext.data.delimited import folded
from advtext.data.headers import (
    LABEL_NAMES,
    TEXT_NAMES,
    Grid,
    Wanted,
    column_of,
    is_repetitive,
    is_varied_text,
    listed,
)
from advtext.errors import UserError

_CLEARLY_LONGER = 3
_MAX_SINGLE_LABELS = 10  # More, with none repeated, are ids.


class Choice(NamedTuple):
    text: list[int]
    label: int | None


def choose(header: list[str], rows: Grid, wanted: Wanted, labelled: bool, place: object) -> Choice:
    """By name if it can, or else by what they hold. `header` has numbers for a table without one."""
    columns = _Columns(header, rows, wanted.required, place)
    label = columns.by_name(wanted.label, LABEL_NAMES, "label_column")[:1] if labelled else []
    text = columns.by_name(wanted.text, TEXT_NAMES, "text_column")
    if not text or not columns.is_surely_text(text[0], wanted):
        text = [columns.longest(besides=label)]
    if labelled and (not label or label[0] in text):
        label = [columns.labels(besides=text)]
    return Choice(text, label[0] if label else None)


class _Columns:
    def __init__(self, header: list[str], rows: Grid, required: bool, place: object) -> None:
        self._header, self._names = header, list(map(folded, header))
        self._required, self._place = required, place
        self._cells = {column: column_of(rows, column) for column, name in enumerate(self._names) if name}

    def by_name(self, given: str, usual: list[str], flag: str) -> list[int]:
        """The columns that were asked for, or else the one with a usual name."""
        parts = [given] if folded(given) in self._names else given.split(",")
        if given and len(found := self._named(parts)) == len(parts):
            return found
        if given and self._required:
            raise self._refusal(f"there is no column {given!r}", flag)
        found = self._named(usual[:1]) or self._named(usual)
        return found if len(found) == 1 else []

    def is_surely_text(self, column: int, wanted: Wanted) -> bool:
        """A column called review may hold stars, and another file's column number anything."""
        was_asked_for = (wanted.required and wanted.text) or self._names[column] in wanted.own_names()
        return bool(was_asked_for) or is_varied_text(self._cells.get(column, []))

    def longest(self, besides: list[int]) -> int:
        others = [it for it in self._cells if it not in besides and self._names[it] not in LABEL_NAMES]
        varied = [it for it in others if is_varied_text(self._cells[it])]
        sizes = sorted(((len("".join(self._cells[it])), it) for it in varied or others), reverse=True)
        if not sizes or (len(sizes) > 1 and sizes[0][0] <= _CLEARLY_LONGER * sizes[1][0]):
            raise self._refusal("it is not clear which column holds the text", "text_column")
        return sizes[0][1]

    def labels(self, besides: list[int]) -> int:
        others = [it for it in self._cells if it not in besides]
        found = others if len(others) == 1 else [it for it in others if is_repetitive(self._cells[it])]
        if len(found) != 1 or len(set(cells := self._cells[found[0]])) == len(cells) > _MAX_SINGLE_LABELS:
            raise self._refusal("it is not clear which column holds the labels", "label_column")
        return found[0]

    def _named(self, names: list[str]) -> list[int]:
        found = []
        for name in map(folded, names):
            if self._names.count(name) > 1 and name:
                raise UserError(f"{self._place} has two columns called {name!r}. Rename one.")
            if name in self._names and name:
                found.append(self._names.index(name))
            elif self._required and name.isdecimal() and 0 < int(name) <= len(self._names):
                found.append(int(name) - 1)
        return found

    def _refusal(self, problem: str, flag: str) -> UserError:
        return UserError(
            f"{self._place}: {problem}. Its columns are {listed(self._header)}. Name one with --{flag}."
        )
