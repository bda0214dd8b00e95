"""Every format of users' files, as rows of cells."""

import contextlib
import itertools
import json
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from advtext.data.delimited import dialect_of, find_separator, folded, split_rows
from advtext.data.text_files import STANDARD_INPUT, lines_of, opened, read_document
from advtext.errors import UserError
from advtext.settings import FileOptions

Rows = Iterator[tuple[int | str, list[str]]]  # Each with its place in the file.

_TEXT_AND_LABEL = ["text", "label"]
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 1000, 4_000_000
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")
_UNLABELLED_FOLDERS = ("unsup", "unlabeled", "unlabelled")


class Table(NamedTuple):
    kind: str  # For people.
    rows: Rows
    names: list[str] | None = None  # None where the header, if any, is among the rows.
    separator: str = ""
    has_columns: bool = True  # If not, the text comes first, and no flag applies.


def sampled[Item](items: Iterable[Item]) -> tuple[list[Item], Iterator[Item]]:
    """The first items, and all of them again."""
    rest, sample, size = iter(items), [], 0
    for item in rest:
        sample.append(item)
        size += len(str(item))
        if len(sample) == _SAMPLE_ROWS or size > _SAMPLE_CHARACTERS:
            break
    return sample, itertools.chain(sample, rest)


def cell(value: Any) -> str:
    """A value as a spreadsheet shows it."""
    if isinstance(value, str):
        return value
    if value is None or str(value) in ("nan", "<NA>", "NaT"):  # The others are pandas' missing values.
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list) and len(value) < 2:
        return "".join(map(cell, value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


@contextlib.contextmanager
def open_table(path: Path, options: FileOptions, names: Collection[str], labelled: bool) -> Iterator[Table]:
    """`names` are those that a header may have. They tell a table from plain lines."""
    suffix = path.suffix.lower()
    if path != STANDARD_INPUT and not path.exists():
        raise UserError(f"There is no file {path}.")
    if path.is_dir():
        yield _folder(path, options.encoding, labelled)
    elif suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        yield _spreadsheet(path, options.sheet)
    elif suffix in (".parquet", ".pq"):
        yield _parquet(path)
    elif path.is_file() and (suffix in (".gz", ".xz", ".bz2", ".zst", ".pdf") or zipfile.is_zipfile(path)):
        raise UserError(f"{path} is compressed, or is a document. Unpack it, or save it as CSV or xlsx.")
    else:
        with opened(path, options.encoding) as file:
            table = _text_table(lines_of(file, path), path, names, labelled)
            yield table._replace(kind=f"{table.kind}, {file.encoding.upper().removesuffix('-SIG')}")


def _text_table(all_lines: Iterable[str], path: Path, names: Collection[str], labelled: bool) -> Table:
    sample, lines = sampled(all_lines)
    suffix, first = path.suffix.lower(), next((line.strip() for line in sample if line.strip()), "")
    if suffix == ".json" and first.startswith("["):
        return _records("JSON", enumerate(_parse_json("".join(lines), path), 1))
    if suffix in (".json", ".jsonl", ".ndjson") or (
        re.match(r'\{\s*"[^"]*"\s*:', first) and first[-1] == "}"
    ):
        numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
        return _records(
            "JSON Lines", ((at, _parse_json(line, f"{path}, line {at}")) for at, line in numbered)
        )
    if suffix != ".csv" and any(map(_FASTTEXT_LABEL.search, sample)):
        return Table(
            "fastText's lines", _fasttext_rows(lines, path, labelled), _TEXT_AND_LABEL, has_columns=False
        )
    separator, is_table = find_separator(sample, names, labelled)
    if not (labelled or is_table or suffix in (".csv", ".tsv")):
        texts = ((at, [line.rstrip("\r\n")]) for at, line in enumerate(lines, 1))
        return Table("plain lines", texts, ["text"], has_columns=False)
    if not separator:  # A comma is then part of the text.
        rows = ((at, [",".join(row)] if row else []) for at, row in split_rows(lines, path, ","))
        return Table("CSV", rows, separator=",")
    kind = "TSV" if separator == "\t" else "CSV"
    return Table(kind, split_rows(lines, path, separator, **dialect_of(sample, separator)), None, separator)


def _parse_json(text: str, place: object) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{place} is not valid JSON: {getattr(error, 'msg', error)}.") from None


def _records(kind: str, values: Iterable[tuple[int, Any]]) -> Table:
    def as_record(value: Any) -> dict[str, Any]:
        return (
            {folded(key): each for key, each in value.items()} if isinstance(value, dict) else {"text": value}
        )

    sample, records = sampled((place, as_record(value)) for place, value in values)
    names = list(dict.fromkeys(key for _, record in sample for key in record)) or ["text"]
    if "label" not in names and len(names) == 1:  # The labelled rows may come later.
        names.append("label")
    return Table(
        kind, ((place, [cell(record.get(name)) for name in names]) for place, record in records), names
    )


def _fasttext_rows(lines: Iterable[str], path: Path, labelled: bool) -> Rows:
    for number, line in enumerate(lines, 1):
        if len(labels := set(_FASTTEXT_LABEL.findall(line))) > 1 and labelled:
            raise UserError(f"{path}, line {number} has {len(labels)} labels. A text can have only one.")
        yield number, [_FASTTEXT_LABEL.sub("", line).strip(), "".join(labels)]


def files_in(folder: Path) -> list[Path]:
    """Without those that systems leave behind."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.is_file()
        and path.name.lower() not in ("thumbs.db", "desktop.ini")
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
    )


def _folder(folder: Path, encoding: str, labelled: bool) -> Table:
    files = [path.relative_to(folder) for path in files_in(folder)]
    used = [name for name in files if len(name.parts) > 1 or not labelled]
    if {"train", "test"} <= {name.parts[0].lower() for name in used}:
        raise UserError(f"{folder} holds the folders train and test. Name one of them.")

    def rows() -> Rows:
        for name in used:
            if "\0" in (text := read_document(folder / name, encoding)):
                raise UserError(f"{folder / name} is not a text file. Move it out of {folder}.")
            yield str(name), [text, "" if name.parts[0].lower() in _UNLABELLED_FOLDERS else name.parts[0]]

    skipped = f", without {len(files) - len(used):,} outside any class's folder" if used != files else ""
    return Table(f"one text a file{skipped}", rows(), _TEXT_AND_LABEL, has_columns=False)


def _spreadsheet(path: Path, wanted: str) -> Table:
    import python_calamine as calamine

    try:
        with calamine.CalamineWorkbook.from_path(path) as book:
            visible = (
                it.name for it in book.sheets_metadata if it.visible == calamine.SheetVisibleEnum.Visible
            )
            loaded = (book.get_sheet_by_name(name, load_merged_cells=False) for name in visible)
            sheets = [sheet for sheet in loaded if sheet.height]
    except calamine.CalamineError as error:
        raise UserError(f"{path} is not a spreadsheet that can be read: {error}.") from None
    if not sheets:
        raise UserError(f"{path} is empty.")
    chosen = [sheet for sheet in sheets if len(sheets) == 1 or folded(sheet.name) == folded(wanted)]
    if not chosen:
        raise UserError(
            f"{path} has the sheets {', '.join(repr(it.name) for it in sheets)}. Name one with --sheet."
        )
    rows = (
        [cell(value.value if isinstance(value, calamine.CellError) else value) for value in row]
        for row in chosen[0].iter_rows(preserve_errors=True)
    )
    return Table(f"sheet {chosen[0].name!r}", enumerate(rows, 1))


def _parquet(path: Path) -> Table:
    import pyarrow.parquet

    @contextlib.contextmanager
    def reported() -> Iterator[None]:
        try:
            yield
        except pyarrow.ArrowException as error:
            raise UserError(f"{path} is not a Parquet file that can be read: {error}") from None

    def rows() -> Iterator[list[str]]:
        with reported(), pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**20) as file:
            for batch in file.iter_batches(1024):
                yield from map(
                    list, zip(*(map(cell, column.to_pylist()) for column in batch.columns), strict=True)
                )

    with reported():
        return Table("Parquet", enumerate(rows(), 1), pyarrow.parquet.read_schema(path).names)
