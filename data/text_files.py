"""Text files, in whichever encoding they were saved."""

import contextlib
import io
import itertools
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import chardet

from advtext.errors import UserError

MAX_CHARACTERS = 2_000_000  # Of a document. Scoring needs memory in proportion to the longest one.
STANDARD_INPUT = Path("-")

# Other code pages of one byte are left out, as chardet takes Western text for them.
_ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 gb18030 big5 cp932 cp949".split()
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}")
_SAMPLE_LINES = 500
_MAX_LINE = 8 * MAX_CHARACTERS


def encoding_of(path: Path) -> str:
    with path.open("rb") as file:
        pieces = iter(lambda: file.readline(_MAX_LINE), b"")
        sample = list(itertools.islice((it for it in pieces if not it.isascii() or 0 in it), _SAMPLE_LINES))
    # Going by most lines, a damaged one is reported, and does not garble the others.
    if 2 * sum(0 not in line and line.decode(errors="ignore").encode() == line for line in sample) >= len(
        sample
    ):
        return "utf-8-sig"
    encoding = str(chardet.detect(b"".join(sample), include_encodings=_ENCODINGS)["encoding"] or "utf-8")
    if encoding == "Windows-1252" and 2 * sum(bool(_NOT_WESTERN.search(line)) for line in sample) > len(
        sample
    ):
        raise UserError(f"The encoding of {path} is not clear. Name it with --encoding, or save it as UTF-8.")
    return encoding


@contextlib.contextmanager
def opened(path: Path, encoding: str = "") -> Iterator[TextIO]:
    """With its line ends as they are. A pipe can be read only once, so it is UTF-8 unless told."""
    if path.is_dir():
        raise UserError(f"{path} is not a file.")
    is_file = path != STANDARD_INPUT and path.is_file()
    encoding = encoding or (encoding_of(path) if is_file else "utf-8-sig")
    try:
        with sys.stdin.buffer if path == STANDARD_INPUT else path.open("rb") as file:
            yield io.TextIOWrapper(file, encoding, newline="")
    except UnicodeError as error:
        near = ""
        if isinstance(error, UnicodeDecodeError):
            near = (
                f" after {error.object[max(error.start - 30, 0) : error.start].decode(encoding, 'ignore')!r}"
            )
        raise UserError(
            f"{path} is not {encoding.removesuffix('-sig')} text{near}. "
            "Save it as UTF-8, or name its encoding with --encoding."
        ) from None


def lines_of(file: TextIO, path: Path) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE + 1), ""), 1):
        if len(line) > _MAX_LINE:
            raise UserError(f"{path}, line {number}: a text has at most {MAX_CHARACTERS:,} characters.")
        yield line.removeprefix("\ufeff") if number == 1 else line


def read_lines(path: Path, encoding: str = "") -> Iterator[str]:
    """One document a line, without the line's end."""
    with opened(path, encoding) as file:
        for number, line in enumerate(lines_of(file, path), 1):
            yield within_limit(line.rstrip("\r\n"), f"{path}, line {number}")


def read_document(path: Path, encoding: str = "") -> str:
    with opened(path, encoding) as file:
        return within_limit(file.read(MAX_CHARACTERS + 1), path)


def within_limit(text: str, place: object) -> str:
    if len(text) > MAX_CHARACTERS:
        raise UserError(f"{place}: a text has at most {MAX_CHARACTERS:,} characters.")
    return text
