"""Learns word vectors from a corpus: word2vec joined with latent semantic analysis."""

import concurrent.futures
import tempfile
from pathlib import Path

import numpy as np
import scipy.sparse
import threadpoolctl
from gensim.models import Word2Vec
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from advtext.data.corpus import Documents
from advtext.models.word_vectors import Vectors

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
