"""Reads an AWD-LSTM language model that fastai saved, from the ULMFiT paper's files onwards."""

import re
from pathlib import Path

import numpy as np

from advtext.data.marked_tokens import line_breaks
from advtext.data.vocabulary import EOS, UNKNOWN, Vocabulary
from advtext.errors import UserError
from advtext.importers.imported import Imported
from advtext.importers.torch_files import read_tensors, read_words
from advtext.settings import BACKWARD, FORWARD, ConversionSettings, Sizes, Tokenization
from advtext.training.run_folder import Arrays

# fastai ends no text with a token. Its padding, which it never learned to read or predict, takes that part.
_SPELLINGS = {"xxunk": UNKNOWN, "_unk_": UNKNOWN, "xxpad": EOS, "_pad_": EOS}
_SPELLINGS |= {"xbos": "xxbos", "t_up": "xxup", "tk_rep": "xxrep", "tk_wrep": "xxwrep"}
_GATES = [0, 2, 1, 3]  # PyTorch has input, forget, candidate, output.


def read(settings: ConversionSettings) -> Imported:
    folder = Path(settings.input_dir)
    if not folder.is_dir():
        raise UserError(f"--input_dir: there is no folder {folder}. If it is a .tgz file, unpack it.")
    files = [
        path for path in sorted(folder.iterdir()) if path.suffix in (".pth", ".h5") and path.name[0] != "."
    ]
    if len(files) > 1:  # The paper's folder has both directions.
        files = [path for path in files if ("bwd" in path.name) == (settings.direction == BACKWARD)]
    path = _only(files, folder, "file of weights (.pth or .h5)")
    direction = settings.direction or (BACKWARD if "bwd" in path.name else FORWARD)
    words_path = Path(
        settings.vocab_file or _only(list(folder.glob("[!.]*.pkl")), folder, "list of words (.pkl)")
    )
    words = _our_words(read_words(words_path), words_path)
    try:
        weights, sizes = _our_weights(read_tensors(path), direction)
    except (KeyError, ValueError, IndexError):
        raise UserError(
            f"{path} is not a one-directional AWD-LSTM language model with tied weights."
        ) from None
    if sizes.vocab_size != len(words):
        raise UserError(f"{path} has {sizes.vocab_size:,} words, and {words_path} {len(words):,}.")
    order = np.argsort([word == EOS for word in words], kind="stable")
    weights |= {name: weights[name][order] for name in ("embedding", "softmax/bias")}
    vocabulary = Vocabulary(tuple(words[row] for row in order), (1,) * len(words))  # fastai keeps no counts.
    return Imported(weights, weights, 0, sizes, [], vocabulary, Tokenization(tokenizer="ulmfit"))


def _only(paths: list[Path], folder: Path, wanted: str) -> Path:
    if len(paths) != 1:
        raise UserError(f"--input_dir: {folder} must hold one {wanted}, not {len(paths)}.")
    return paths[0]


def _our_words(theirs: list[str], path: Path) -> list[str]:
    """Repeats, and entries that no text splits into, keep their rows under names that no text has."""
    words: dict[str, None] = {}
    for row, word in enumerate(theirs):
        word = line_breaks(word.count("\n")) if re.fullmatch("(\n )+", word) else _SPELLINGS.get(word, word)
        words[word if word not in words and word.split() == [word] else f"<unused:{row}>"] = None
    if EOS not in words:
        raise UserError(f"{path} is not a vocabulary of fastai: it has no xxpad.")
    return list(words)


def _our_weights(theirs: Arrays, direction: str) -> tuple[Arrays, Sizes]:
    table, layers = theirs["0.encoder.weight"], sum(name.endswith("weight_ih_l0") for name in theirs)
    sizes = Sizes(
        vocab_size=len(table),
        embedding_dims=table.shape[1],
        rnn_num_layers=layers,
        rnn_cell_size=len(theirs["0.rnns.0.module.bias_ih_l0"]) // 4,
        normalize_embeddings=False,
        tie_embeddings=True,
        backward_lstm=direction == BACKWARD,
    )
    if not np.array_equal(theirs["1.decoder.weight"], table) or any("reverse" in name for name in theirs):
        raise ValueError
    ours = {
        "embedding": table,
        "softmax/bias": theirs.get("1.decoder.bias", np.zeros(len(table), np.float32)),
    }
    for depth, (inputs, cells, _) in enumerate(sizes.layer_widths()):
        outer, inner = f"0.rnns.{depth}.", f"0.rnns.{depth}.module."
        recurrent = theirs[(outer if f"{outer}weight_hh_l0_raw" in theirs else inner) + "weight_hh_l0_raw"]
        kernel = np.concatenate([theirs[f"{inner}weight_ih_l0"], recurrent], 1).T
        bias = theirs[f"{inner}bias_ih_l0"] + theirs[f"{inner}bias_hh_l0"]
        if kernel.shape != (inputs + cells, 4 * cells):
            raise ValueError
        columns = np.arange(4 * cells).reshape(4, cells)[_GATES].ravel()
        ours |= {
            f"lstm/{direction}/{depth}/kernel": kernel[:, columns],
            f"lstm/{direction}/{depth}/bias": bias[columns],
        }
    return ours, sizes
