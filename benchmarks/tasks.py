"""Public data sets as the CSV files that a user would give to `advtext fit`. The text stays as it is."""

import csv
import random
import zlib
from collections.abc import Iterator
from pathlib import Path

from advtext.data.documents import Document, Split
from advtext.data.headers import Wanted
from advtext.data.inputs import Input
from advtext.data.readers import read_documents
from advtext.settings import FileOptions, Source


def _published(dataset: str, folder: Path, **options: bool) -> Iterator[Document]:
    flags = {"dataset": dataset, f"{dataset}_input_dir": str(folder), "output_dir": "unused", **options}
    return read_documents(Source(**flags), set(Split))


def imdb(folder: Path) -> Iterator[Document]:
    return _published("imdb", folder)


def rotten_tomatoes(folder: Path) -> Iterator[Document]:
    """It has no official split. Every tenth snippet is tested."""
    for label in ("neg", "pos"):
        for number, line in enumerate((folder / f"rt-polarity.{label}").read_bytes().splitlines()):
            yield Document(line.decode("cp1252"), Split.TRAIN if number % 10 else Split.TEST, label)


def dbpedia(folder: Path) -> Iterator[Document]:
    """Abstracts without their titles."""
    return _published("dbpedia", folder, dbpedia_titles=False)


def ag_news(folder: Path) -> Iterator[Document]:
    """Descriptions without their titles."""
    return _published("ag_news", folder, ag_news_titles=False)


def trec(folder: Path) -> Iterator[Document]:
    return _published("trec", folder)


def _a_fifth_tested(path: Path) -> Iterator[Document]:
    """The file is read as it is, with no flag. Repeats of a text stay on one side."""
    for text, label in Input(str(path), FileOptions(), Wanted(), labelled=True):
        yield Document(text, Split.TRAIN if zlib.crc32(text.lower().encode()) % 5 else Split.TEST, label)


def sms_spam(folder: Path) -> Iterator[Document]:
    return _a_fifth_tested(folder / "spam.csv")


def waimai_10k(folder: Path) -> Iterator[Document]:
    return _a_fifth_tested(folder / "waimai_10k.csv")


READERS = {
    each.__name__: each for each in (imdb, rotten_tomatoes, dbpedia, ag_news, trec, sms_spam, waimai_10k)
}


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
