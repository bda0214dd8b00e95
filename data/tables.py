"""CSV files: their rows, and columns found by name."""

import contextlib
import csv
import itertools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TextIO

from advtext.errors import UserError

MAX_CHARACTERS = 2_000_000  # Of a document. Scoring needs memory in proportion to the longest one.
SEPARATORS = ",;\t|"
_MAX_LINES_ABOVE_HEADER = 10
_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?\Z)[-+=@\t\r]")


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    csv.field_size_limit(MAX_CHARACTERS)
    if path.exists() and not path.is_file():
        raise UserError(f"{path} is not a file.")
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def first_lines(path: Path, count: int) -> list[str]:
    with _opened(path) as file:
        return list(itertools.islice(file, count))


def read_rows(path: Path, separator: str, skipped_lines: int) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number of its last line."""
    with _opened(path) as file:
        reader = csv.reader(itertools.islice(file, skipped_lines, None), delimiter=separator, strict=True)
        try:
            yield from ((skipped_lines + reader.line_num, row) for row in reader)
        except csv.Error as error:
            raise UserError(f"{path}, line {skipped_lines + reader.line_num}: {error}.") from None


def check_width(path: Path, line: int, row: list[str], separator: str, fewest: int, most: int) -> None:
    if len(row) < fewest or any(cell.strip() for cell in row[most:]):
        raise UserError(
            f"{path}, line {line}: expected {most} columns separated by {separator!r}, found {len(row)}."
        )


def read_columns(path: Path, columns: Mapping[str, str]) -> Iterator[list[str]]:
    """Each row's cells in `columns`, which maps flags to the names that they give.

    A blank line is a row only within a table of one column, where it is how an empty cell is saved.
    """
    header_line, separator, header = _find_header(path, columns)
    places = [header.index(_folded(name)) for name in columns.values()]
    width, blank_lines = max(place for place, name in enumerate(header) if name) + 1, 0
    for line, row in read_rows(path, separator, header_line):
        if not any(cell.strip() for cell in row):
            if len(row) <= 1 and (len(header) > 1 or not row):
                blank_lines += len(header) == 1
                continue
            row = [""] * width
        check_width(path, line, row, separator, max(places) + 1, width)
        yield from ([""] for _ in range(blank_lines))
        blank_lines = 0
        yield [row[place] for place in places]


def _folded(name: str) -> str:
    return name.strip().casefold()


def _find_header(path: Path, columns: Mapping[str, str]) -> tuple[int, str, list[str]]:
    """The header's line number, separator and names."""
    wanted = {_folded(name) for name in columns.values()}
    candidates = [
        (
            number,
            separator,
            [_folded(name) for name in next(csv.reader([line[:100_000]], delimiter=separator))],
        )
        for number, line in enumerate(first_lines(path, _MAX_LINES_ABOVE_HEADER + 1), 1)
        for separator in SEPARATORS
        if line.strip(SEPARATORS + " \r\n")
    ]
    if not candidates:
        raise UserError(f"{path} is empty, or has no header.")
    for number, separator, names in candidates:
        if wanted <= set(names):
            if repeated := [name for name in wanted if names.count(name) > 1]:
                raise UserError(f"{path} has two columns called {repeated[0]!r}. Rename one.")
            return number, separator, names
    *_, names = max(candidates, key=lambda it: (len(wanted & set(it[2])), len(it[2]) > 1, -it[0], len(it[2])))
    if "\0" in "".join(names):
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    flag, name = next((flag, name) for flag, name in columns.items() if _folded(name) not in names)
    found = ", ".join(repr(each[:30]) for each in names[:20])
    raise UserError(f"{path} has no column {name!r}. Its header has {found}. Name one with --{flag}.")


def as_text_cell(text: str) -> str:
    """`text`, in a form that no spreadsheet runs as a formula."""
    return "'" + text if _FORMULA.match(text) else text
