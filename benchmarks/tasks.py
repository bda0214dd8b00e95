"""Public data sets as the CSV files that a user would give to `advtext fit`. The text stays as it is."""

import csv
import random
from collections.abc import Iterator
from pathlib import Path

from advtext.data.documents import Document, Split
from advtext.data.readers import read_documents
from advtext.settings import Source


def imdb(folder: Path) -> Iterator[Document]:
    return read_documents(Source(imdb_input_dir=str(folder), output_dir="unused"), set(Split))


def rotten_tomatoes(folder: Path) -> Iterator[Document]:
    """It has no official split. Every tenth snippet is tested."""
    for label in ("neg", "pos"):
        for number, line in enumerate((folder / f"rt-polarity.{label}").read_bytes().splitlines()):
            yield Document(line.decode("cp1252"), Split.TRAIN if number % 10 else Split.TEST, label)


def dbpedia(folder: Path) -> Iterator[Document]:
    """Abstracts without their titles."""
    for split in (Split.TRAIN, Split.TEST):
        with (folder / f"{split.name.lower()}.csv").open(encoding="utf-8", newline="") as file:
            yield from (Document(abstract, split, label) for label, _, abstract in csv.reader(file))


READERS = {reader.__name__: reader for reader in (imdb, rotten_tomatoes, dbpedia)}


def write_files(
    dataset: str, source: Path, folder: Path, labels: int | None, seed: int
) -> tuple[dict[str, Path], int]:
    """The files by their flags, and the number of labels. Validation comes out of that number."""
    rows: dict[str, list[Document]] = {"train": [], "unlabeled": [], "test": []}
    for document in READERS[dataset](source):
        rows["train" if document.split == Split.VALID else document.split.name.lower()].append(document)
    if labels:
        random.Random(seed).shuffle(rows["train"])
        rows["unlabeled"] += [document._replace(label=None) for document in rows["train"][labels:]]
        del rows["train"][labels:]
    files = {name: folder / f"{name}.csv" for name in rows if rows[name]}
    for name, path in files.items():
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *((text, label) for text, _, label in rows[name])])
    return files, len(rows["train"])
