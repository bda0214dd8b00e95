"""Word vectors: their text files, and their conversion to a classifier's first embedding."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from advtext.data.vocabulary import Vocabulary
from advtext.errors import UserError
from advtext.files import replacing

Vectors = NDArray[np.float32]  # [words, width]. A word without a vector has zeros.


def as_embedding(vectors: Vectors, counts: tuple[int, ...], seed: int) -> Vectors:
    """Standardised, so that a learning rate means the same for any vectors. Missing words start near 0."""
    found = vectors.any(1)
    table = np.random.default_rng(seed).normal(0, 0.1, vectors.shape)
    if found.sum() > 1:
        weights = np.array(counts)[found]
        centred = vectors[found] - np.average(vectors[found], 0, weights)
        table[found] = centred / np.sqrt(np.average(centred**2, 0, weights) + 1e-20)
    return table.astype(np.float32)


def write(path: Path, vectors: Vectors, vocabulary: Vocabulary) -> None:
    numbers = " %.9g" * vectors.shape[1] + "\n"  # Nine digits give back the same float32.
    with replacing(path) as file:
        file.write(f"{len(vectors)} {vectors.shape[1]}\n".encode())
        for word, vector in zip(vocabulary.words, vectors, strict=True):
            file.write((word + numbers % tuple(vector.tolist())).encode())


def read(path: Path, vocabulary: Vocabulary) -> Vectors:
    """The vocabulary's part of a word2vec, fastText or GloVe text file, whose other lines are not parsed.

    A word that is missing takes the vector of its first other spelling in letter case.
    """
    spellings, width = {word.lower() for word in vocabulary.words}, 0
    exact: dict[str, Vectors] = {}
    folded: dict[str, Vectors] = {}
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                if not line.strip() or (not width and re.fullmatch(r"\d+\s+\d+\s*", line)):
                    continue
                width = width or len(line.split()) - 1
                if line.split(None, 1)[0].lower() in spellings:
                    word, *cells = line.rsplit(None, width)  # A few of GloVe's words hold spaces.
                    if re.search(r"[ \t]-?\d*\.?\d+$", word):  # Not part of the word, but a number too many.
                        cells = []
                    exact.setdefault(word, _vector(cells, width, f"{path}, line {number}"))
                    folded.setdefault(word.lower(), exact[word])
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save the vectors in word2vec's text format.") from None
    missing = np.zeros(width, np.float32)
    vectors = np.stack([exact.get(word, folded.get(word.lower(), missing)) for word in vocabulary.words])
    if not vectors.any():
        raise UserError(f"{path} has no vector for any word of the vocabulary.")
    return vectors


def _vector(cells: list[str], width: int, place: str) -> Vectors:
    try:
        vector = np.array(cells, np.float32)
        if len(vector) == width and np.isfinite(vector).all():
            return vector
    except ValueError:
        pass
    raise UserError(f"{place}: expected a word and {width} numbers, with spaces between them.")
