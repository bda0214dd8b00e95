"""CSV and TSV: which separator a file uses, and its rows."""

import collections
import contextlib
import csv
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from advtext.data.text_files import MAX_CHARACTERS
from advtext.errors import UserError

SEPARATORS = "\t;|,"  # The later ones are commoner within text, so they lose a tie.
MAX_ROWS_ABOVE_HEADER = 10
_MIN_REGULAR_SHARE = 0.8
_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?\Z)[-+=@\t\r]")


def folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def split_rows(
    lines: Iterable[str], path: Path, separator: str, skipped: int = 0, **dialect: Any
) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number of its last line."""
    csv.field_size_limit(MAX_CHARACTERS)
    reader = csv.reader(lines, delimiter=separator, strict=True, **dialect)
    begin = 1
    try:
        for row in reader:
            yield skipped + reader.line_num, row
            begin = reader.line_num + 1
    except csv.Error as error:
        cause = f"{error}. Check its quotation marks"
        if "field limit" in cause:
            cause = f"a text has at most {MAX_CHARACTERS:,} characters"
        raise UserError(f"{path}, line {skipped + begin}: {cause}.") from None


def _sample_rows(lines: list[str], separator: str) -> Iterator[list[str]]:
    csv.field_size_limit(MAX_CHARACTERS)
    rows = csv.reader(lines, delimiter=separator, **dialect_of(lines, separator))
    return (row for row in rows if "".join(row).strip())


def find_separator(lines: list[str], names: Collection[str], labelled: bool) -> tuple[str, bool]:
    """The separator that shows the most of `names` in a header, or else cuts the rows most evenly.

    Also returns whether it shows any. The separator is empty if the rows have no columns.
    """
    scores = {}
    for separator in SEPARATORS:
        rows: list[list[str]] = []
        with contextlib.suppress(csv.Error):  # It is reported with its line when the file is read.
            rows.extend(_sample_rows(lines, separator))
        if not rows:
            continue
        headers = rows[: MAX_ROWS_ABOVE_HEADER + 1]
        found, header_width = max(
            (len({folded(cell) for cell in row} & set(names)), len(row)) for row in headers
        )
        wide = next((place for place, row in enumerate(headers) if len(row) > 1), 0)
        ((width, count),) = collections.Counter(map(len, rows[wide:])).most_common(1)
        is_prose = not labelled and _is_spaced(lines, separator)
        regular = count / len(rows[wide:]) if width > 1 and not is_prose else 0
        scores[separator] = (found, bool(found) and header_width > 1, regular)
    separator = max(scores, key=scores.__getitem__, default="")
    found, has_columns, regular = scores.get(separator, (0, False, 0))
    return separator if has_columns or (not found and regular >= _MIN_REGULAR_SHARE) else "", bool(found)


def dialect_of(lines: list[str], separator: str) -> dict[str, Any]:
    quoting = csv.QUOTE_NONE if separator == "\t" and _has_bare_quotes(lines) else csv.QUOTE_MINIMAL
    return {"quoting": quoting, "skipinitialspace": _is_spaced(lines, separator)}


def _is_spaced(lines: list[str], separator: str) -> bool:
    """Whether a space follows the separators of the first line that has any."""
    first = next((line.strip() for line in lines if separator in line), "")
    return separator in ",;" and first.count(separator) == first.count(separator + " ")


def _has_bare_quotes(lines: list[str]) -> bool:
    """TSV is often written with no quoting at all, so that a text may open with a quotation mark."""
    if len({line.count("\t") for line in lines if line.strip()}) != 1:
        return False
    cells = (cell for line in lines for cell in line.rstrip("\r\n").split("\t"))
    return not all(re.fullmatch(r'"(?:[^"]++|"")*+"', cell) for cell in cells if cell.startswith('"'))


def as_text_cell(text: str) -> str:
    """`text`, in a form that no spreadsheet runs as a formula."""
    return "'" + text if _FORMULA.match(text) else text
