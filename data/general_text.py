"""General-domain text for a language model, in passages short enough to be a batch's documents."""

import zlib
from collections.abc import Iterator
from pathlib import Path

from advtext.data.documents import Document, Split
from advtext.data.download import fetch
from advtext.data.text_files import read_lines
from advtext.settings import Source

_FEWEST_WORDS, _MOST_WORDS = 40, 200
_LINES_FOR_ONE_HELD_OUT = 200


def read_general_text(source: Source) -> Iterator[Document]:
    """Whole lines are held out, so that validation is on unseen articles. All text has one class."""
    path = Path(source.general_input_file)
    if not source.general_input_file:
        by_hand = "unzip it, and pass --general_input_file=wikitext-103/wiki.train.tokens"
        path = fetch("wikitext", by_hand) / "wiki.train.tokens"
    for line in read_lines(path, source.encoding):
        split = Split.TRAIN if zlib.crc32(line.encode()) % _LINES_FOR_ONE_HELD_OUT else Split.VALID
        yield from (Document(passage, split, "text") for passage in _passages(line))


def _passages(line: str) -> Iterator[str]:
    """They end where a sentence does, if one ends in time."""
    words, begin = line.split(), 0
    while begin < len(words):
        last = min(begin + _MOST_WORDS, len(words))
        end = next((it for it in range(begin + _FEWEST_WORDS, last) if words[it - 1][-1] in ".?!"), last)
        yield " ".join(words[begin:end])
        begin = end
