"""Finds a table's header, and its columns of text and labels. Where that is not clear, it asks."""

import collections
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from advtext.data.delimited import MAX_ROWS_ABOVE_HEADER, folded
from advtext.errors import UserError

Grid = Sequence[list[str]]

# The first of each wins over the others.
_TEXT_NAMES = "text texts review sentence message content body comment tweet question document".split()
_LABEL_NAMES = "label labels class category sentiment target topic tag intent".split()
_NUMBER = re.compile(r"[-+]?[\d.,:/ T-]*\d")
_CLEARLY_LONGER = 3


class Wanted(NamedTuple):
    """The columns to look for, by name or number. Several text columns have commas between them."""

    text: str = ""
    label: str = ""
    required: bool = True  # If not, they are those of another file, which this one may not share.

    @classmethod
    def given_or_recorded(cls, text: str, label: str, source: Mapping[str, Any]) -> "Wanted":
        """`source` is how a model's training file was read."""
        if text or label:
            return cls(text, label)
        return cls(source.get("text_column", ""), source.get("label_column", ""), required=False)

    def names(self) -> set[str]:
        """Those that mark a row as the header."""
        own = {folded(name) for name in (self.text, *self.text.split(","), self.label)}
        return {name for name in own if name and not name.isdecimal()} | {*_TEXT_NAMES, *_LABEL_NAMES}


class Choice(NamedTuple):
    text: list[int]
    label: int | None


def find_header(rows: Grid, wanted: Wanted, place: object) -> tuple[int, list[str] | None]:
    """The index of the first row of data, and the header above it, if there is one."""
    filled = [(index, row) for index, row in enumerate(rows) if _cells(row)]
    if not filled:
        return 0, None
    top, widest = filled[: MAX_ROWS_ABOVE_HEADER + 1], max(_cells(row) for _, row in filled)
    # A row is a header only where nothing but titles is above it.
    leading = []
    for index, row in top:
        if _could_be_header(row, rows):
            leading.append((index, row))
        elif _cells(row) > 1 and _cells(row) >= _cells(filled[len(filled) // 2][1]):
            break
    certain = {folded(each) for each in (wanted.text or "text", wanted.label or "label")}
    scored = [
        ((len(certain & (names := set(map(folded, row)))), len(wanted.names() & names), _cells(row)), -index)
        for index, row in top
        if (index, row) in leading
        or (not wanted.text.isdecimal() and folded(wanted.text or "text") in map(folded, row))
    ]
    (_, known, cells), index = max(scored, default=((0, 0, 0), 0))
    if known and (cells > 1 or widest == 1 or -index == filled[0][0]):
        return 1 - index, rows[-index]
    unknown = [(index, row) for index, row in leading if _cells(row) == cells and (cells > 1 or widest == 1)]
    if len(unknown) == 1 and widest > 1:
        return unknown[0][0] + 1, unknown[0][1]
    if unknown and unknown[0][0] <= filled[0][0] + (widest > 1) * len(top) and not wanted.text.isdecimal():
        raise UserError(
            f"{place}: it is not clear whether {_listed(unknown[0][1])} is the header. "
            "Give --text_column the name of the text's column or, if there is no header, its number."
        )
    return next(index for index, row in filled if len(row) > 1 or widest == 1), None


def _cells(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _could_be_header(row: list[str], rows: Grid) -> bool:
    """Names are short, are not numbers, and do not come again in their columns as labels do."""
    return not any(
        len(name) > 40
        or len(name.split()) > 4
        or _NUMBER.fullmatch(name)
        or any(other != row and place < len(other) and folded(other[place]) == name for other in rows)
        for place, name in enumerate(map(folded, row))
        if name
    )


def _listed(names: Collection[str]) -> str:
    return ", ".join(repr(name.strip()[:30]) for name in [name for name in names if name.strip()][:30])


def choose(header: list[str], rows: Grid, wanted: Wanted, labelled: bool, place: object) -> Choice:
    """`header` holds numbers, from 1, for a table that has none."""
    names = [folded(name) for name in header]
    values = {
        column: [row[column].strip() for row in rows if column < len(row) and row[column].strip()]
        for column, name in enumerate(names)
        if name
    }

    def refusal(problem: str, flag: str) -> UserError:
        return UserError(f"{place}: {problem}. Its columns are {_listed(header)}. Name one with --{flag}.")

    def named(name: str) -> int | None:
        if names.count(name := folded(name)) > 1:
            raise UserError(f"{place} has two columns called {name!r}. Rename one.")
        if name in names:
            return names.index(name)
        return int(name) - 1 if wanted.required and name.isdecimal() and 0 < int(name) <= len(names) else None

    def by_name(given: str, usual: list[str], flag: str) -> list[int]:
        """The columns that were asked for, or else the one with a usual name."""
        parts = [given] if folded(given) in names else given.split(",")
        if given and len(found := [it for it in map(named, parts) if it is not None]) == len(parts):
            return found
        if given and wanted.required:
            raise refusal(f"there is no column {given!r}", flag)
        found = [it for it in map(named, usual[:1] if usual[0] in names else usual) if it is not None]
        return found if len(found) == 1 else []

    label = by_name(wanted.label, _LABEL_NAMES, "label_column")[:1] if labelled else []
    text = by_name(wanted.text, _TEXT_NAMES, "text_column")
    repetitive = [
        it for it, cells in values.items() if cells and 2 * len(set(map(folded, cells))) <= len(cells)
    ]
    if text == label or (set(text) & set(repetitive) and not wanted.text and names[text[0]] != "text"):
        text = [] if not wanted.text else text  # Such as a column called review that holds stars.
    if not text:
        others = {
            it: cells for it, cells in values.items() if it not in label and names[it] not in _LABEL_NAMES
        }
        varied = {
            it: cells
            for it, cells in others.items()
            if it not in repetitive and not all(map(_NUMBER.fullmatch, cells))
        }
        if (longest := _clearly_longest(varied or others)) is None:
            raise refusal("it is not clear which column holds the text", "text_column")
        text = [longest]
    if labelled and (not label or label[0] in text):
        others_left = [it for it in values if it not in text]
        label = others_left if len(others_left) == 1 else [it for it in repetitive if it not in text]
        if len(label) != 1 or len(set(values[label[0]])) == len(values[label[0]]) > 10:  # The last are ids.
            raise refusal("it is not clear which column holds the labels", "label_column")
    return Choice(text, label[0] if label else None)


def _clearly_longest(columns: dict[int, list[str]]) -> int | None:
    sizes = collections.Counter(
        {column: len("".join(cells)) for column, cells in columns.items()}
    ).most_common(2)
    if len(sizes) == 1 or (sizes and sizes[0][1] > _CLEARLY_LONGER * sizes[1][1]):
        return sizes[0][0]
    return None
