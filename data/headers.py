"""Finds a table's header, below any titles. Where a row could be the header or data, it asks."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from advtext.data.delimited import MAX_ROWS_ABOVE_HEADER, folded
from advtext.errors import UserError

Grid = Sequence[list[str]]

# The first of each wins over the others.
TEXT_NAMES = "text texts review sentence message content body comment tweet question document".split()
LABEL_NAMES = "label labels class category sentiment target topic tag intent".split()
_NUMBER = re.compile(r"[-+]?\d[\d.,:/ tT-]*")  # Or a date.
_MAX_NAME_CHARACTERS, _MAX_NAME_WORDS = 40, 4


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

    def own_names(self) -> set[str]:
        text, label = self.text or TEXT_NAMES[0], self.label or LABEL_NAMES[0]
        return {folded(name) for name in (text, *text.split(","), label) if not _NUMBER.fullmatch(name)}

    def names(self) -> set[str]:
        """Those that mark a row as the header."""
        return {*self.own_names(), *TEXT_NAMES, *LABEL_NAMES}


def column_of(rows: Grid, column: int) -> list[str]:
    """Its cells that hold anything."""
    return [folded(row[column]) for row in rows if column < len(row) and row[column].strip()]


def is_repetitive(cells: list[str]) -> bool:
    return 0 < 2 * len(set(cells)) <= len(cells)


def is_varied_text(cells: list[str]) -> bool:
    return not is_repetitive(cells) and not all(map(_NUMBER.fullmatch, cells))


def listed(names: Collection[str]) -> str:
    return ", ".join([repr(name.strip()[:30]) for name in names if name.strip()][:30])


def find_header(rows: Grid, wanted: Wanted, place: object) -> tuple[int, list[str] | None]:
    """The index of the first row of data, and the header above it, if there is one."""
    filled = [index for index, row in enumerate(rows) if _cells(row)]
    if not filled:
        return 0, None
    is_wide = any(_cells(rows[index]) > 1 for index in filled)
    # In a wide table, a row with one cell is a title. But it may be the only name, if it comes first.
    top = [index for index in filled[: MAX_ROWS_ABOVE_HEADER + 1] if _cells(rows[index]) > 1 or not is_wide]
    if scores := [(score, -it) for it in (*top, filled[0]) if (score := _naming(rows[it], rows, wanted))]:
        return 1 - max(scores)[1], rows[-max(scores)[1]]

    candidates: list[int] = []
    usual_cells = _cells(rows[filled[len(filled) // 2]])
    for index in top:
        if not _is_data(rows[index], rows) and _is_short(rows[index]):
            candidates.append(index)
        elif _cells(rows[index]) >= usual_cells:
            break
    candidates = [
        it for it in candidates if _cells(rows[it]) == max(_cells(rows[each]) for each in candidates)
    ]
    if len(candidates) == 1 and is_wide:
        return candidates[0] + 1, rows[candidates[0]]

    first = next(index for index in filled if len(rows[index]) > 1 or not is_wide)
    if (candidates or _stands_out(rows[first], rows[first + 1 :])) and not _NUMBER.fullmatch(wanted.text):
        raise UserError(
            f"{place}: it is not clear whether {listed(rows[(*candidates, first)[0]])} is the header. "
            "Give --text_column the name of the text's column or, if there is no header, its number."
        )
    return first, None


def _cells(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _naming(row: list[str], rows: Grid, wanted: Wanted) -> tuple[int, int] | None:
    """How many of the wanted and of the usual names it has, if that makes it a header."""
    names = set(map(folded, row))
    own, known = len(names & wanted.own_names()), len(names & wanted.names())
    # One name alone may be a label or a text that happens to match.
    if known > 1 or (
        known and _repeats(row, rows) < 3 and (own or (_is_short(row) and not _is_data(row, rows)))
    ):
        return own, known
    return None


def _is_short(row: list[str]) -> bool:
    return all(len(cell) <= _MAX_NAME_CHARACTERS and len(cell.split()) <= _MAX_NAME_WORDS for cell in row)


def _repeats(row: list[str], rows: Grid) -> int:
    """The most times that one of its cells comes again in its column, as labels do."""
    others = [other for other in rows if other != row]
    return max(
        column_of(others, column).count(folded(cell)) for column, cell in enumerate(row) if cell.strip()
    )


def _is_data(row: list[str], rows: Grid) -> bool:
    return any(_NUMBER.fullmatch(cell.strip()) for cell in row) or _repeats(row, rows) > 0


def _stands_out(row: list[str], below: Grid) -> bool:
    """Whether it has a word of its own above a column of labels or numbers, as a long header would."""
    return not _is_data(row, below) and any(
        cell.strip() and (cells := column_of(below, column)) and not is_varied_text(cells) and len(row) > 1
        for column, cell in enumerate(row)
    )
