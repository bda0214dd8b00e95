"""Word vectors for a classifier's first embedding: learned from the corpus, or read from a text file."""

import concurrent.futures
import re
import tempfile
from pathlib import Path

import numpy as np
import scipy.linalg  # Loaded now, as the limit on threads holds for loaded libraries alone.
import scipy.sparse
import threadpoolctl
from numpy.typing import NDArray

from advtext.data.corpus import Documents
from advtext.data.vocabulary import Vocabulary
from advtext.errors import UserError
from advtext.files import replacing

Vectors = NDArray[np.float32]  # [words, width]. A word without a vector has zeros.

_MAX_SENTENCE = 10_000  # gensim drops what comes after.
_MAX_TOPIC_TOKENS = 50_000_000  # More would cost memory, and change the topics little.


def learn(documents: Documents, width: int, epochs: float, seed: int) -> Vectors:
    """Half of the dimensions describe a word's neighbours, and half the documents that it is found in.

    The halves are learned side by side with a thread each, as they are not repeatable with more.
    Less than one epoch is one epoch on a sample.
    """
    order = np.random.default_rng(seed).permutation(len(documents))  # Files are often sorted by class.
    documents = documents.take(order[: max(1, round(min(epochs, 1) * len(documents)))])
    sample = documents.take(np.flatnonzero(np.cumsum(documents.lengths) <= _MAX_TOPIC_TOKENS))
    with threadpoolctl.threadpool_limits(1), concurrent.futures.ThreadPoolExecutor() as pool:
        topics = pool.submit(_latent_semantics, sample, width // 2, seed)
        neighbours = _word2vec(documents, width - width // 2, max(1, round(epochs)), seed)
        return np.concatenate([topics.result(), neighbours], 1)


def _word2vec(documents: Documents, width: int, epochs: int, seed: int) -> Vectors:
    from gensim.models import Word2Vec  # Slow to import.

    model = Word2Vec(
        vector_size=width, window=5, negative=10, sample=1e-4, alpha=0.05, min_count=1, workers=1, seed=seed
    )
    names = np.array([str(word) for word in range(documents.eos + 1)], object)
    counts, vectors = np.zeros(len(names), np.int64), np.zeros((len(names), width), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "text")  # From a file, gensim trains without Python's lock.
        with path.open("w") as file:
            for start, length in zip(documents.starts, documents.lengths, strict=True):
                words = documents.tokens[start : start + length - 1]
                np.add.at(counts, words, 1)
                for begin in range(0, len(words), _MAX_SENTENCE):
                    file.write(" ".join(names[words[begin : begin + _MAX_SENTENCE]]) + "\n")
        if counts.any():
            model.build_vocab_from_freq({names[word]: int(counts[word]) for word in np.flatnonzero(counts)})
            model.train(corpus_file=str(path), total_words=int(counts.sum()), epochs=epochs)
            vectors[list(map(int, model.wv.index_to_key))] = model.wv.vectors
    return vectors


def _latent_semantics(documents: Documents, width: int, seed: int) -> Vectors:
    """From the leading singular vectors of TF-IDF. A tiny corpus has fewer, and leaves the rest at zero."""
    from sklearn.preprocessing import normalize  # Slow to import.
    from sklearn.utils.extmath import randomized_svd

    row, _, tokens = documents.flattened()
    matrix = scipy.sparse.csr_array(
        (np.ones(len(row), np.float32), (row, tokens)), (len(documents), documents.eos + 1)
    )
    found_in = np.bincount(matrix.indices, minlength=matrix.shape[1])
    rarity = np.log(len(documents) / (found_in + 1) + 1).astype(np.float32)
    matrix.data = np.log1p(matrix.data) * rarity[matrix.indices]
    *_, topics = randomized_svd(normalize(matrix), max(width, 1), n_iter=3, random_state=seed)
    vectors = np.zeros((documents.eos + 1, width), np.float32)
    vectors[:, : len(topics)] = topics[:width].T * rarity[:, None]
    # Common words would otherwise have by far the longest vectors.
    vectors /= np.sqrt(np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)
    return vectors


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
