"""What every contender is given. It needs NumPy alone, so that it also runs where TensorFlow is missing."""

import concurrent.futures
import dataclasses
import importlib
import json
import multiprocessing
import os
import resource
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from numpy.typing import NDArray

KINDS = ("lm", "plain", "at", "vat", "inference")
AWD = "awd"  # ULMFiT's classifier, with all its layers thawed. Its one peer is PyTorch on grouped batches.
Array = NDArray[Any]
_GPU_SECONDS = 2


@dataclasses.dataclass(frozen=True)
class Job:
    """One kind of step at one size. The other settings are the paper's."""

    data_dir: str
    kind: str
    embedding: int
    width: int
    candidates: int
    batch_size: int
    steps: int  # Timed, after one that is not.
    counts: list[int]
    # By step, then by term (VAT has two): {"texts": [[id, ...], ...], "firsts": [...], "labels": [...]}.
    batches: list[list[dict[str, Any]]]
    groups: list[list[dict[str, Any]]]  # The same, with documents of nearly equal length together.
    rivals: list[int]  # The peers' sampled softmax keeps one draw, which spares them the sampling.
    log_chances: list[float]
    window: int = 400
    keep: float = 0.5
    epsilon: float = 5.0
    probe: float = 0.1
    learning_rate: float = 0.0005
    decay: float = 0.9998
    chunk: int = 70  # Of BPT3C. In AWD-LSTM, `keep` holds for every dropout.

    def awd_layers(self) -> list[tuple[int, int]]:
        """Each LSTM's input width and its own."""
        return [(self.embedding, self.width), (self.width, self.width), (self.width, self.embedding)]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(vars(self)))

    @classmethod
    def load(cls, path: Path) -> "Job":
        return cls(**json.loads(path.read_text()))

    def initial_weights(self) -> dict[str, Array]:
        """Under advtext's names."""
        words, gates = len(self.counts), 4 * self.width
        shapes: dict[str, tuple[int, ...]] = {
            "embedding": (words, self.embedding),
            "lstm/forward/0/kernel": (self.embedding + self.width, gates),
            "lstm/forward/0/bias": (gates,),
        }
        if self.kind == "lm":
            shapes |= {"softmax/kernel": (words, self.width), "softmax/bias": (words,)}
        elif self.kind == AWD:
            for depth, (inputs, cells) in enumerate(self.awd_layers()):
                shapes |= {
                    f"lstm/forward/{depth}/kernel": (inputs + cells, 4 * cells),
                    f"lstm/forward/{depth}/bias": (4 * cells,),
                }
            shapes |= {"head/0/kernel": (3 * self.embedding, 50), "head/0/bias": (50,)}
            shapes |= {"head/1/kernel": (50, 1), "head/1/bias": (1,)}
        else:
            shapes |= {"head/0/kernel": (self.width, 30), "head/0/bias": (30,)}
            shapes |= {"head/1/kernel": (30, 1), "head/1/bias": (1,)}
        weights = {}
        for name, shape in shapes.items():
            limit = 1 if name == "embedding" else (len(shape) - 1) * (6 / sum(shape)) ** 0.5
            uniform = np.random.default_rng(zlib.crc32(name.encode())).random(shape, np.float32)
            weights[name] = (2 * uniform - 1) * limit
        for depth in range(2 * (self.kind == AWD)):
            start = np.float32([[0], [1]]).repeat(len(weights[f"head/{depth}/kernel"]), 1)
            weights |= {
                f"head/{depth}/shift": start[0],
                f"head/{depth}/scale": start[1],
                f"head/{depth}/statistics": start,
            }
        return weights


class Padded(NamedTuple):
    """A batch-major batch, with the longest text before a window first."""

    tokens: Any  # [rows, steps]
    targets: Any
    lengths: Any
    is_word: Any
    labels: Any
    prefix: Any  # [rows that have one, steps]
    prefix_lengths: Any


def pad(job: Job, batch: dict[str, Any], to_window: bool) -> Padded:
    order = np.argsort(-np.array(batch["firsts"]), kind="stable")
    texts, firsts = [batch["texts"][row] for row in order], np.array(batch["firsts"])[order]
    lengths = np.minimum([len(text) for text in texts], job.window)
    eos, steps = len(job.counts) - 1, job.window if to_window else lengths.max()
    tokens = np.full((len(texts), steps + 1), eos)
    prefix = np.full((np.count_nonzero(firsts), firsts[0]), eos)
    for row, (text, first) in enumerate(zip(texts, firsts, strict=True)):
        tokens[row, : len(text) - first] = text[first : first + steps + 1]
        if first:
            prefix[row, :first] = text[:first]
    is_word = (tokens[:, :-1] != eos).astype(np.float32)
    labels = np.array(batch["labels"], np.float32)[order]
    return Padded(tokens[:, :-1], tokens[:, 1:], lengths, is_word, labels, prefix, firsts[: len(prefix)])


def measure(
    step: Callable[[int], object], steps: int, rows: int, warm_up: int = 1, on_gpu: bool = False
) -> dict[str, float]:
    """`step` must wait for its result. A GPU is done so soon that it repeats the steps."""
    for number in range(warm_up):
        step(number)
    started, seconds, done = time.perf_counter(), 0.0, 0
    while not done or (on_gpu and seconds < _GPU_SECONDS):
        for number in range(warm_up, warm_up + steps):
            step(number)
        seconds, done = time.perf_counter() - started, done + steps
    peak = gigabytes(resource.getrusage(resource.RUSAGE_SELF))
    return {"documents_per_second": done * rows / seconds, "peak_gb": peak}


def gigabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def product_rate(multiply: Callable[[], object], size: int) -> dict[str, float]:
    """The best of several products of two square matrices."""
    best = max(measure(lambda _: multiply(), 1, 1)["documents_per_second"] for _ in range(5))
    return {"gflops": 2 * size**3 * best / 1e9}


def _call(module: str, function: str, *arguments: Any) -> Any:
    return getattr(importlib.import_module(module), function)(*arguments)


def in_new_process(module: str, function: str, *arguments: Any) -> Any:
    """advtext keeps a step's scratch memory for the next one, so glibc is told to do that for the peers."""
    keep_memory = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**36)}
    with (
        mock.patch.dict(os.environ, keep_memory if module.startswith(("with_keras", "with_torch")) else {}),
        concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        return pool.submit(_call, module, function, *arguments).result()
