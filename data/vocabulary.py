"""Words and their counts, stored as Google's release stores them."""

import collections
import dataclasses
import functools
import hashlib
import itertools
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from advtext.errors import UserError
from advtext.files import read_text, write_text

EOS = "</s>"
UNKNOWN = "<unknown>"
WORDS_FILE = "vocab.txt"
COUNTS_FILE = "vocab_freq.txt"
# Stand for rare words with 1, 2, 3, 4, and 5 or more digits. No tokenizer makes them.
NUMBERS = tuple(f"<digits:{count}>" for count in range(1, 6))
DIGIT = "[0-9]"
_DIGIT = re.compile(DIGIT)


def _as_number(word: str) -> str:
    """Its entry of NUMBERS, or nothing if it has no digit."""
    digits = len(_DIGIT.findall(word))
    return NUMBERS[min(digits, len(NUMBERS)) - 1] if digits else ""


@dataclasses.dataclass(frozen=True)
class Vocabulary:
    """A word's id is its index. End-of-sequence comes last. Other words are dropped, or are UNKNOWN."""

    words: tuple[str, ...]
    counts: tuple[int, ...]

    @classmethod
    def build(
        cls,
        documents: Iterable[list[str]],
        doc_count_threshold: int,
        max_size: int,
        left_out: Collection[str] = (),
        pool_rare_numbers: bool = False,
        keep_unknown: bool = False,
    ) -> "Vocabulary":
        counts: collections.Counter[str] = collections.Counter()
        document_counts: collections.Counter[str] = collections.Counter()
        for words in documents:
            counts.update(words)
            document_counts.update(set(words))
        for word in [
            word for word, found_in in document_counts.items() if found_in == 1 and pool_rare_numbers
        ]:
            if number := _as_number(word):
                counts[number] += counts.pop(word)
                document_counts[number] += document_counts.pop(word)
        kept = [
            word
            for word, found_in in document_counts.items()
            if found_in > doc_count_threshold and word.lower() not in left_out
        ]
        if not counts:
            raise UserError("The training texts hold no words.")
        if not kept:
            raise UserError(
                f"No word is in more than --doc_count_threshold={doc_count_threshold} training documents."
            )

        def commonest(words: Iterable[str]) -> list[str]:
            return sorted(words, key=lambda word: (-counts[word], word))

        kept = commonest(kept)[:max_size]
        if keep_unknown:
            kept = [word for word in kept if word != UNKNOWN][: max_size - 1]
            counts[UNKNOWN] = max(counts.total() - sum(counts[word] for word in kept), 1)
            kept = commonest([*kept, UNKNOWN])
        return cls((*kept, EOS), (*(counts[word] for word in kept), 1))

    @classmethod
    def load(cls, path: Path) -> "Vocabulary":
        """Reads the words at `path` and the counts beside them."""
        counts_path = path.with_name(COUNTS_FILE)
        for needed in (path, counts_path):
            if not needed.is_file():
                raise UserError(f"There is no {needed}. gen_vocab writes it.")
        words = read_text(path).split()
        counts = [line.rpartition(",")[2] for line in read_text(counts_path).split()]
        if len(words) < 2 or words[-1] != EOS or len(set(words)) != len(words):
            raise UserError(f"{path} must hold one word a line, each once, and end with {EOS}.")
        if len(counts) != len(words) or not all(count.isdecimal() and int(count) for count in counts):
            raise UserError(f"{counts_path} must hold a count above 0 for each of the {len(words):,} words.")
        return cls(tuple(words), tuple(map(int, counts)))

    def save(self, folder: Path) -> None:
        write_text(folder / WORDS_FILE, "".join(f"{word}\n" for word in self.words))
        write_text(folder / COUNTS_FILE, "".join(f"{count}\n" for count in self.counts))

    def __len__(self) -> int:
        return len(self.words)

    @functools.cached_property
    def digest(self) -> str:
        """Ties corpora and checkpoints to these words, their order and their counts."""
        lines = "".join(f"{word}\t{count}\n" for word, count in zip(self.words, self.counts, strict=True))
        return hashlib.sha256(lines.encode()).hexdigest()

    @functools.cached_property
    def _ids(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words)}

    def encode(self, words: Iterable[str]) -> list[int]:
        """The ids of the words that have one, then end-of-sequence."""
        known = self._ids
        if not known.keys().isdisjoint(NUMBERS):
            words = [word if word in known else _as_number(word) for word in words]
        found = map(known.get, words, itertools.repeat(known.get(UNKNOWN)))
        ids = [index for index in found if index is not None]
        ids.append(len(self.words) - 1)
        return ids
