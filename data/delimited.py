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

    It is empty if the rows have no columns. The second result says that they cannot be lines of prose.
    """
    fits = {separator: _fit(lines, separator, set(names), labelled) for separator in SEPARATORS}
    separator = max(fits, key=fits.__getitem__)
    found, header_has_columns, regular_share, opens_with_name = fits[separator]
    is_regular = regular_share >= _MIN_REGULAR_SHARE
    is_table = opens_with_name or (is_regular and (found > 0 or separator == "\t"))
    return separator if header_has_columns or (is_regular and not opens_with_name) else "", is_table


def _fit(lines: list[str], separator: str, names: set[str], labelled: bool) -> tuple[int, bool, float, bool]:
    """The header's known names, whether it has columns, the share of rows alike, and whether it is first."""
    rows: list[list[str]] = []
    with contextlib.suppress(csv.Error):  # It is reported with its line when the file is read.
        rows.extend(_sample_rows(lines, separator))
    if not rows:
        return 0, False, 0, False
    headers = [
        (len(set(map(folded, row)) & names), len(row) > 1) for row in rows[: MAX_ROWS_ABOVE_HEADER + 1]
    ]
    found, has_columns = max(headers)
    titles = next((place for place, (_, is_wide) in enumerate(headers) if is_wide), 0)
    ((width, count),) = collections.Counter(map(len, rows[titles:])).most_common(1)
    is_prose = count <= 2 * titles or (not labelled and _is_spaced(lines, separator))
    share = count / len(rows[titles:]) if width > 1 and not is_prose else 0
    return found, found > 0 and has_columns, share, headers[0][0] > 0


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
