"""The reader of users' own files: named classes, a held-out sample, and no text on two sides."""

import collections
import hashlib
from collections.abc import Iterator
from pathlib import Path

from advtext.data.documents import Document, Split
from advtext.data.tables import read_columns
from advtext.errors import UserError
from advtext.settings import Source

MAX_CLASSES = 1000
_VALIDATION_SHARE = 0.1
_MAX_VALIDATION = 1000  # Enough to weigh two models against each other. The rest is worth more in training.


def read_own_files(source: Source) -> Iterator[Document]:
    if not source.train_file:
        raise UserError("--dataset=csv needs --train_file.")
    training = [(_fingerprint(text), label) for text, label in _rows(source, source.train_file) if label]
    names = _class_names(source, [label for _, label in training])
    held_out = _hold_out([(fingerprint, label.casefold()) for fingerprint, label in training])
    scored = set(held_out)
    for text, label in _rows(source, source.test_file):
        if not label:
            raise UserError(f"{source.test_file}: the row {text[:40]!r} has no label to test against.")
        scored.add(_fingerprint(text))
        yield Document(text, Split.TEST, names.get(label.casefold(), label))
    for path, labelled in ((source.train_file, True), (source.unlabeled_file, False)):
        for text, label in _rows(source, path, labelled):
            if label:
                split = Split.VALID if _fingerprint(text) in held_out else Split.TRAIN
                yield Document(text, split, names[label.casefold()])
            elif _fingerprint(text) not in scored:
                yield Document(text, Split.UNLABELED, None)


def _rows(source: Source, path: str, labelled: bool = True) -> Iterator[tuple[str, str]]:
    """The text and the label of each row that holds either."""
    columns = {"text_column": source.text_column} | (
        {"label_column": source.label_column} if labelled else {}
    )
    for text, *label in read_columns(Path(path), columns) if path else ():
        if (name := " ".join("".join(label).split())) or text.strip():
            yield text, name


def _fingerprint(text: str) -> bytes:
    return hashlib.sha256(" ".join(text.lower().split()).encode()).digest()[:12]


def _class_names(source: Source, labels: list[str]) -> dict[str, str]:
    """Labels that differ in letter case alone are one class, named by its commonest spelling."""
    names = {label.casefold(): label for label, _ in collections.Counter(labels).most_common()[::-1]}
    if not 2 <= len(names) <= MAX_CLASSES:
        raise UserError(
            f"{source.train_file} must have 2 to {MAX_CLASSES:,} classes in its column "
            f"{source.label_column!r}, and has {len(names):,}."
        )
    return names


def _hold_out(rows: list[tuple[bytes, str]]) -> set[bytes]:
    """The same share of each class's distinct texts, whatever the order of the rows."""
    classes_of, texts_of = collections.defaultdict(set), collections.defaultdict(list)
    for fingerprint, label in rows:
        classes_of[fingerprint].add(label)
    for fingerprint, labels in sorted(classes_of.items()):
        if len(labels) == 1:  # A text with two labels has no right answer to validate against.
            texts_of[labels.pop()].append(fingerprint)
    share = min(_VALIDATION_SHARE, _MAX_VALIDATION / len(classes_of))
    return {each for texts in texts_of.values() for each in texts[: round(share * len(texts))]}
