"""The encoded corpus: one memory-mapped file of word ids, and an index of its documents."""

import array
import dataclasses
import hashlib
import itertools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advtext.data.documents import Split
from advtext.data.vocabulary import WORDS_FILE, Vocabulary
from advtext.errors import UserError
from advtext.files import read_record, replacing, write_record

Integers = NDArray[np.integer[Any]]

RECORD_FILE = "corpus.json"
NO_CLASS = -1
_TOKEN = np.dtype("<i4")
_ENTRY = np.dtype([("length", "<i4"), ("split", "<i4"), ("label", "<i4")])


def spans(lengths: Integers) -> tuple[Integers, Integers]:
    """For spans of these lengths, laid end to end: each place's span, and its offset in that span."""
    row = np.repeat(np.arange(len(lengths)), lengths)
    return row, np.arange(len(row)) - (np.cumsum(lengths) - lengths)[row]


@dataclasses.dataclass(frozen=True)
class Documents:
    """Document i is `tokens[starts[i] : starts[i] + lengths[i]]`, and ends with `eos`."""

    tokens: Integers
    starts: Integers
    lengths: Integers
    labels: NDArray[Any]  # [documents] of classes, or [documents, classes] of probabilities.
    eos: int
    copies: int = 1  # With 2, each document is its stored tokens twice over, and `lengths` counts both.

    @classmethod
    def unlabelled(cls, encoded: Sequence[Sequence[int]], eos: int) -> "Documents":
        lengths = np.array([len(ids) for ids in encoded])
        tokens = np.fromiter(itertools.chain.from_iterable(encoded), _TOKEN)
        return cls(tokens, np.cumsum(lengths) - lengths, lengths, np.full(len(lengths), NO_CLASS), eos)

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, which: Integers) -> "Documents":
        return dataclasses.replace(
            self, starts=self.starts[which], lengths=self.lengths[which], labels=self.labels[which]
        )

    def last(self, tokens: int) -> "Documents":
        """At most that many tokens of each, from its end."""
        cut = np.maximum(self.lengths - tokens, 0)
        return dataclasses.replace(self, starts=self.starts + cut, lengths=self.lengths - cut)

    def twice(self) -> "Documents":
        """For a sequence autoencoder: the words, end-of-sequence, and both again."""
        return dataclasses.replace(self, lengths=2 * self.lengths, copies=2)

    def predicting(self) -> tuple[Integers, Integers]:
        """The positions from which pretraining predicts the next token: the first, and one past the last."""
        return np.maximum(self.lengths - self.lengths // self.copies - 1, 0), self.lengths - 1

    def at(self, row: Integers, position: Integers) -> Integers:
        if self.copies > 1:
            position = position % (self.lengths[row] // self.copies)
        return np.asarray(self.tokens[self.starts[row] + position])

    def flattened(self) -> tuple[Integers, Integers, Integers]:
        """For each token of the documents in turn: its document, its position there, and its id."""
        row, position = spans(self.lengths)
        return row, position, self.at(row, position)

    def sample(self, count: int, seed: int = 0) -> "Documents":
        """At most `count` documents: random ones, as files are often sorted by class, but always the same."""
        return self.take(np.sort(np.random.default_rng(seed).permutation(len(self))[:count]))


class Corpus:
    """A folder that gen_data wrote."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UserError(f"--data_dir: there is no folder {folder}.")
        if not (folder / RECORD_FILE).exists():
            raise UserError(f"--data_dir: {folder} holds no encoded corpus. Run gen_vocab, then gen_data.")
        record = read_record(folder / RECORD_FILE)
        self.folder = folder
        self.source: dict[str, Any] = record["source"]
        self.classes: list[str] = record["classes"]
        self.digest: str = record["digest"]
        self.vocabulary = Vocabulary.load(folder / WORDS_FILE)
        if self.vocabulary.digest != record["vocabulary"]:
            raise UserError(f"The vocabulary in {folder} has changed since gen_data ran. Run gen_data again.")
        path, token_bytes = folder / record["file"], record["tokens"] * _TOKEN.itemsize
        if path.stat().st_size != token_bytes + record["documents"] * _ENTRY.itemsize:
            raise UserError(f"{path} is damaged. Run gen_data again.")
        self._tokens = np.asarray(np.memmap(path, _TOKEN, "r", shape=record["tokens"]))
        self._index = np.fromfile(path, _ENTRY, offset=token_bytes)

    def documents(self, *splits: Split) -> Documents:
        lengths = self._index["length"].astype(np.int64)
        starts = np.cumsum(lengths) - lengths
        everything = Documents(self._tokens, starts, lengths, self._index["label"], len(self.vocabulary) - 1)
        return everything.take(np.flatnonzero(np.isin(self._index["split"], splits)))


def write_corpus(
    folder: Path,
    documents: Iterable[tuple[list[int], Split, str | None]],
    vocabulary: Vocabulary,
    source: Mapping[str, Any],
) -> None:
    """Streams `documents` to disk. An earlier corpus stays whole until the new one is complete."""
    digest = hashlib.sha256()
    entries = array.array("i")
    label_numbers: dict[str | None, int] = {}
    unnamed = folder / "corpus-new.bin"
    with replacing(unnamed) as file:
        for ids, split, label in documents:
            encoded = np.array(ids, _TOKEN).tobytes()
            file.write(encoded)
            digest.update(encoded)
            entries.extend((len(ids), split, label_numbers.setdefault(label, len(label_numbers))))
        index = np.array(entries, "<i4").view(_ENTRY)
        labels = list(label_numbers)
        training = np.isin(index["split"], (Split.TRAIN, Split.VALID))
        # Shorter names first puts whole numbers in their order.
        names = {str(labels[number]) for number in np.unique(index["label"][training])}
        classes = sorted(names, key=lambda name: (len(name), name))
        if not (index["split"] == Split.TRAIN).any():
            raise UserError("The input holds no training documents.")
        class_of: dict[str | None, int] = {name: number for number, name in enumerate(classes)}
        index["label"] = np.array([class_of.get(label, NO_CLASS) for label in labels])[index["label"]]
        file.write(index.tobytes())
        digest.update(index.tobytes())
    # Named after its contents, so that writing the record switches to the new corpus in one step.
    path = unnamed.replace(folder / f"corpus-{digest.hexdigest()[:16]}.bin")
    vocabulary.save(folder)
    record = {
        "file": path.name,
        "digest": digest.hexdigest(),
        "vocabulary": vocabulary.digest,
        "documents": len(index),
        "tokens": int(index["length"].sum(dtype=np.int64)),
        "classes": classes,
        "source": source,
    }
    write_record(folder / RECORD_FILE, record)
    for earlier in set(folder.glob(f"corpus-{'[0-9a-f]' * 16}.bin")) - {path}:
        earlier.unlink()
