"""Files that are either whole or absent, and the versioned JSON records that describe a folder."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import filelock

from advtext.errors import UserError

FORMAT_VERSION = 1


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Opens a file that takes the place of `path` only once it is complete and on disk."""
    partial = path.with_name(path.name + ".partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # A full disk does not say which file met it.
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Creates `folder` and keeps other advtext commands from writing to it."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise UserError(f"Another command is writing to {folder}. Wait for it, or stop it.") from None
    try:
        yield
    finally:
        lock.release()


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text (see byte {error.start}). Save it as UTF-8.") from None


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def write_record(path: Path, record: Mapping[str, Any]) -> None:
    write_text(path, json.dumps({"format_version": FORMAT_VERSION, **record}, indent=2) + "\n")


def read_record(path: Path) -> dict[str, Any]:
    return parse_record(read_text(path), path)


def parse_record(text: str, path: object) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads(text)
        version = record.pop("format_version")
    except (json.JSONDecodeError, KeyError, TypeError, AttributeError):
        raise UserError(f"{path} is damaged, or was not written by advtext.") from None
    if version != FORMAT_VERSION:
        raise UserError(f"{path} has format {version}; this advtext reads {FORMAT_VERSION}. Upgrade advtext.")
    return record
