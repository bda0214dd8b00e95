"""RCV1 and Elec, which users must bring. Their readers yield training, test and unlabelled documents."""

import itertools
import re
import xml.etree.ElementTree as ElementTree
from collections.abc import Iterable, Iterator
from pathlib import Path

from advtext.data import numbered_csv
from advtext.data.documents import Document, Split
from advtext.data.text_files import read_lines, within_limit
from advtext.errors import UserError

_RCV1_HELP = """RCV1's text needs an agreement with NIST: https://trec.nist.gov/data/reuters/reuters.html
Name a folder with --rcv1_input_dir (to reproduce, --input_dir) that holds one of these:
  train.csv, test.csv and optionally unlab.csv, with a numbered class and the text in each row;
  ConText's rcv1-1m-train and rcv1-1m-test (.txt.tok and .lvl2), and optionally rcv1-199609.txt.tok onwards;
  the NewsML stories (.xml), unpacked, at any depth."""
_ELEC_HELP = """Elec comes from its authors, Johnson & Zhang: https://riejohnson.com/cnn_data.html
Name a folder with --elec_input_dir (to reproduce, --input_dir) that holds elec-25k-train and elec-test
(.txt.tok and .cat), and optionally elec-25k-unlab00.txt.tok and elec-25k-unlab01.txt.tok."""

# RCV1's second level: C11 to C42, E11 to E71, G15, M11 to M14, and the named topics under GCAT.
_SECOND_LEVEL = re.compile(r"[CEGM]\d\d|G(?!CAT)[A-Z]+")
_LAST_TRAINING_DAY, _LAST_UNLABELLED_DAY, _LAST_TEST_DAY = "1996-08-31", "1997-06-30", "1997-07-31"


def rcv1(root: Path | None, encoding: str) -> Iterator[Document]:
    if root and (root / "train.csv").exists():
        return _rcv1_csv(root, encoding)
    if root and (root / "rcv1-1m-train.txt.tok").exists():
        months = root.glob("rcv1-199[67][01][0-9].txt.tok")
        unlabelled = (path for path in months if "rcv1-199609" <= path.name[:11] <= "rcv1-199706")
        return _context(root / "rcv1-1m-train", root / "rcv1-1m-test", ".lvl2", unlabelled, encoding)
    if root and (stories := sorted(path for path in root.rglob("[!.]*") if path.suffix.lower() == ".xml")):
        return filter(None, map(_story, stories))
    raise UserError((f"{root} does not hold RCV1.\n" if root else "") + _RCV1_HELP)


def elec(root: Path | None, encoding: str) -> Iterator[Document]:
    # The full download has larger training sets beside the paper's. ConText's demo sample starts with "s".
    for train, test in (("elec-25k-train", "elec-test"), ("s-train", "s-test")):
        if root and (root / f"{train}.txt.tok").exists():
            return _context(root / train, root / test, ".cat", root.glob("elec-25k-unlab*.txt.tok"), encoding)
    raise UserError((f"{root} does not hold Elec.\n" if root else "") + _ELEC_HELP)


def _rcv1_csv(root: Path, encoding: str) -> Iterator[Document]:
    for name, split in (("train.csv", Split.TRAIN), ("test.csv", Split.TEST)):
        for label, (text,) in numbered_csv.labelled_rows(root / name, 2, encoding):
            yield Document(text, split, label)
    if (root / "unlab.csv").exists():
        for _, (_, text) in numbered_csv.rows(root / "unlab.csv", 2, encoding):  # The class is a filler.
            yield Document(text, Split.UNLABELED, None)


def _context(
    train: Path, test: Path, suffix: str, unlabelled: Iterable[Path], encoding: str
) -> Iterator[Document]:
    """One document a line, and its class on the same line of another file."""
    for stem, split in ((train, Split.TRAIN), (test, Split.TEST)):
        texts, labels = (stem.with_name(stem.name + each) for each in (".txt.tok", suffix))
        pairs = itertools.zip_longest(read_lines(texts, encoding), read_lines(labels, encoding))
        for line, (text, label) in enumerate(pairs, 1):
            if text is not None and label and label.strip():
                yield Document(text, split, label.strip())
            elif (text or "").strip() or (label or "").strip():
                raise UserError(f"Line {line} is in only one of {texts} and {labels}.")
    for path in sorted(unlabelled):
        yield from (
            Document(text, Split.UNLABELED, None) for text in read_lines(path, encoding) if text.strip()
        )


def _story(path: Path) -> Document | None:
    """Split by date, which approximates the paper's split. A labelled story has one second-level topic."""
    try:
        item = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise UserError(f"{path} is not XML: {error}.") from None
    if item.tag != "newsitem" or not (day := item.get("date")):
        raise UserError(f"{path} is not a NewsML story: it has no newsitem with a date.")
    parts = (*item.iterfind("headline"), *item.iterfind("text/p"))
    text = within_limit(" ".join("".join(part.itertext()) for part in parts), path)
    if _LAST_TRAINING_DAY < day <= _LAST_UNLABELLED_DAY:
        return Document(text, Split.UNLABELED, None)
    codes = (code.get("code", "") for code in item.iterfind("metadata/codes[@class='bip:topics:1.0']/code"))
    topics = set(filter(_SECOND_LEVEL.fullmatch, codes))
    if len(topics) != 1 or day > _LAST_TEST_DAY:
        return None
    return Document(text, Split.TRAIN if day <= _LAST_TRAINING_DAY else Split.TEST, topics.pop())
