"""Reads a checkpoint of Google's release."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from advtext.data.vocabulary import WORDS_FILE, Vocabulary
from advtext.errors import UserError
from advtext.importers.imported import Imported
from advtext.settings import ConversionSettings, Sizes, Tokenization
from advtext.training.run_folder import Arrays
from advtext.training.runtime import start_tensorflow

_AVERAGE = "/ExponentialMovingAverage"
_LSTM = re.compile(r"(?:.*/)?LSTM(_Reverse)?/.*cell_(\d+)/\w+/(kernel|weights|bias|biases)")
_DENSE_KERNEL = re.compile(r"(?:.*/)?dense(?:_(\d+))?/kernel")


def read(settings: ConversionSettings) -> Imported:
    source = Path(settings.input_dir)
    if not (indexes := list(source.glob("*.index"))):
        raise UserError(f"--input_dir: {source} holds no TensorFlow checkpoint (model.ckpt-STEP.index).")
    if not (words_path := Path(settings.vocab_file or source / WORDS_FILE)).exists():
        raise UserError(f"There is no {words_path}. Name the release's vocab.txt with --vocab_file.")
    vocabulary = Vocabulary.load(words_path)
    # The file called checkpoint holds a path from the machine that trained, so it is not used.
    latest = max(indexes, key=lambda path: int("0" + "".join(re.findall(r"\d+$", path.stem))))
    step, weights, averages = _read(latest.with_suffix(""), len(vocabulary))
    sizes = _sizes(weights, settings.normalize_embeddings)
    classes = _classes(settings.classes, sizes.num_classes) if "head/0/kernel" in weights else []
    return Imported(weights, averages, step, sizes, classes, vocabulary, _tokenization(vocabulary))


def _read(prefix: Path, words: int) -> tuple[int, Arrays, Arrays]:
    """The step, and the weights and their averages under our names."""
    start_tensorflow()
    import tensorflow as tf

    try:
        reader = tf.train.load_checkpoint(str(prefix))
        shapes = reader.get_variable_to_shape_map()
        # Only what training moved has an average and Adam's state. The release also saves spare layers.
        names = _our_names({name: shapes[name] for name in shapes if f"{name}/Adam" in shapes}, prefix, words)
        weights, averages = (
            {ours: reader.get_tensor(theirs + suffix) for ours, theirs in names.items()}
            for suffix in ("", _AVERAGE)
        )
        step = int(reader.get_tensor("global_step"))
    except (tf.errors.OpError, ValueError, RuntimeError, IndexError):
        raise UserError(f"{prefix} is damaged, or is not a checkpoint of the release.") from None
    for arrays in (weights, averages):
        if "softmax/kernel" in arrays:
            arrays["softmax/kernel"] = arrays["softmax/kernel"].T
    return step, weights, averages


def _our_names(shapes: Mapping[str, list[int]], prefix: Path, words: int) -> dict[str, str]:
    names, dense = {}, []
    for name in sorted(shapes, reverse=True):  # Of two directions' output layers, the forward one stays.
        if match := _LSTM.fullmatch(name):
            direction, part = (
                "backward" if match[1] else "forward",
                "bias" if "bias" in match[3] else "kernel",
            )
            names[f"lstm/{direction}/{match[2]}/{part}"] = name
        elif name.endswith("embedding"):
            names["embedding"] = name
        elif name.endswith("lm_lin_w"):
            names |= {"softmax/kernel": name, "softmax/bias": name.removesuffix("w") + "b"}
        elif name.endswith("kernel") and shapes[name][-1] == words:
            names |= {"softmax/kernel": name, "softmax/bias": name.removesuffix("kernel") + "bias"}
        elif match := _DENSE_KERNEL.fullmatch(name):
            dense.append((int(match[1] or 0), name.removesuffix("kernel")))
    for depth, (_, layer) in enumerate(sorted(dense)):
        names |= {f"head/{depth}/{part}": layer + part for part in ("kernel", "bias")}
    if not {"embedding", "lstm/forward/0/kernel"} <= set(names) or not (dense or "softmax/kernel" in names):
        raise UserError(
            f"{prefix} is not a checkpoint of the release: it lacks an embedding, LSTM or output."
        )
    if (rows := shapes[names["embedding"]][0]) != words:
        raise UserError(f"{prefix} has {rows:,} words, and its vocabulary {words:,}. Check --vocab_file.")
    return names


def _sizes(weights: Arrays, normalize_embeddings: bool) -> Sizes:
    head = [weights[name].shape[1] for name in sorted(weights) if re.fullmatch(r"head/\d+/kernel", name)]
    of_head: dict[str, Any] = {}
    if head:
        of_head = {"num_classes": max(head[-1], 2), "cl_num_layers": len(head) - 1, "cl_hidden_size": head[0]}
    return Sizes(
        vocab_size=weights["embedding"].shape[0],
        embedding_dims=weights["embedding"].shape[1],
        normalize_embeddings=normalize_embeddings,
        rnn_num_layers=sum(bool(re.fullmatch(r"lstm/forward/\d+/bias", name)) for name in weights),
        rnn_cell_size=len(weights["lstm/forward/0/bias"]) // 4,
        bidir_lstm="lstm/backward/0/bias" in weights,
        **of_head,
    )


def _classes(given: str, count: int) -> list[str]:
    """Without names, those of the release's data sets. It shifts DBpedia's 14 classes down by one."""
    usual = ["neg", "pos"] if count == 2 else [str(number + (count == 14)) for number in range(count)]
    names = [name.strip() for name in given.split(",")] if given else usual
    if len(set(names) - {""}) != count or len(names) != count:
        raise UserError(f"--classes must give {count} different names.")
    return names


def _tokenization(vocabulary: Vocabulary) -> Tokenization:
    """A checkpoint does not record it, but the words show it."""
    words = vocabulary.words[:-1]
    return Tokenization(
        lowercase=all(word == word.lower() for word in words),
        output_unigrams=any("_" not in word for word in words),
        output_bigrams=any(vocabulary.words[-1] in word for word in words),
    )
