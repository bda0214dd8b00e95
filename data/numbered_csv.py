"""The release's CSV files: a numbered class, then the text. They need no header."""

import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from advtext.data.delimited import SEPARATORS, split_rows
from advtext.data.text_files import lines_of, opened
from advtext.errors import UserError

_MAX_HEADING_LINES = 4
_CLASS = r" *(-?\d{1,30})(?:\.0*)? *"
_HEADER = re.compile(r"\W*(class|label|category|target|topic|sentiment)", re.IGNORECASE)


def labelled_rows(path: Path, columns: int, encoding: str) -> Iterator[tuple[str, list[str]]]:
    """Each row's class and texts."""
    for line, (label, *texts) in rows(path, columns, encoding):
        if not (match := re.fullmatch(_CLASS, label)):
            raise UserError(f"{path}, line {line}: the class must be a whole number, not {label[:40]!r}.")
        yield str(int(match[1])), texts


def rows(path: Path, columns: int, encoding: str) -> Iterator[tuple[int, list[str]]]:
    """Rows that hold anything, each with its line number."""
    with opened(path, encoding) as file:
        lines = lines_of(file, path)
        first = list(itertools.islice(lines, _MAX_HEADING_LINES + 1))
        skipped, separator = _find_first_row(first)
        for line, row in split_rows(itertools.chain(first[skipped:], lines), path, separator, skipped):
            if not any(cell.strip() for cell in row):
                continue
            if len(row) < columns or any(cell.strip() for cell in row[columns:]):
                raise UserError(
                    f"{path}, line {line}: expected {columns} columns separated by {separator!r}, "
                    f"found {len(row)}."
                )
            yield line, row[:columns]


def _find_first_row(lines: Iterable[str]) -> tuple[int, str]:
    """How many lines of title and header come before the data, and the separator that follows a class."""
    heading_lines = 0
    for number, line in enumerate(lines, 1):
        if match := re.match(rf'"?{_CLASS}"?([{SEPARATORS}])', line):
            return heading_lines, match[2]
        if _HEADER.match(line):  # Known by its name, or a first row with a mistyped class would be lost.
            heading_lines = number
    return heading_lines, ","
