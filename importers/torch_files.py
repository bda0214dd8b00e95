"""PyTorch's files and pickled lists, read without PyTorch and without running any code that they name."""

import collections
import contextlib
import math
import pickle
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from advtext.errors import UserError
from advtext.training.run_folder import Arrays

_STORAGES = {"FloatStorage": "<f4", "HalfStorage": "<f2", "DoubleStorage": "<f8", "LongStorage": "<i8"}
_HEADER_PICKLES = 3  # Before PyTorch 1.6: a magic number, a version, and facts about the machine.


class _Tensor(NamedTuple):
    key: str  # Of its storage.
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], path: Path) -> None:
        super().__init__(file)
        self._path = path
        self.types: dict[str, str] = {}  # Of each storage.

    def find_class(self, module: str, name: str) -> Any:
        if module in ("torch", "torch.cuda") and name in _STORAGES:
            return _STORAGES[name]
        if (module, name) == ("collections", "OrderedDict"):
            return collections.OrderedDict
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return lambda storage, offset, shape, strides, *_: _Tensor(
                storage[0], storage[1] + offset, shape, strides
            )
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        raise UserError(
            f"{self._path} asks for the code {f'{module}.{name}'[:80]!r}, which is not run. "
            "It must hold only weights or words, as Learner.save(with_opt=False) writes."
        )

    def persistent_load(self, pid: Any) -> tuple[str, int]:
        """A storage's key, and where in it this view starts."""
        _, dtype, key, _, _, *view = pid
        self.types[key] = dtype
        return key, view[0][1] if view and view[0] else 0


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as file:
        try:
            yield file
        except UserError:
            raise
        except Exception:  # Unpickling a damaged file may raise anything.
            raise UserError(f"{path} is damaged, or was not written by fastai.") from None


def read_words(path: Path) -> list[str]:
    with _reading(path) as file:
        words = _Unpickler(file, path).load()
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise UserError(f"{path} does not hold a list of words.")
    return words


def read_tensors(path: Path) -> Arrays:
    """A state dictionary, which may lie under the key `model`."""
    with _reading(path) as file:
        is_zip = file.peek(2)[:2] == b"PK"  # type: ignore[attr-defined]
        saved, storages = _from_zip(file, path) if is_zip else _from_pickles(file, path)
        return {name: _array(each, storages[each.key]) for name, each in saved.get("model", saved).items()}


def _from_zip(file: IO[bytes], path: Path) -> tuple[Any, dict[str, Any]]:
    with zipfile.ZipFile(file) as archive:
        root = archive.namelist()[0].partition("/")[0]
        unpickler = _Unpickler(archive.open(f"{root}/data.pkl"), path)
        saved, types = unpickler.load(), unpickler.types
        return saved, {key: np.frombuffer(archive.read(f"{root}/data/{key}"), types[key]) for key in types}


def _from_pickles(file: IO[bytes], path: Path) -> tuple[Any, dict[str, Any]]:
    for _ in range(_HEADER_PICKLES):
        _Unpickler(file, path).load()
    unpickler, storages = _Unpickler(file, path), {}
    saved = unpickler.load()
    for key in _Unpickler(file, path).load():
        count, dtype = int.from_bytes(file.read(8), "little"), np.dtype(unpickler.types[key])
        storages[key] = np.frombuffer(file.read(count * dtype.itemsize), dtype, count)
    return saved, storages


def _array(tensor: _Tensor, storage: Any) -> Any:
    if math.prod(tensor.shape) > len(storage):
        raise ValueError
    strides = [stride * storage.itemsize for stride in tensor.strides]
    # This constructor refuses a view that leaves the storage.
    view: Any = np.ndarray(tensor.shape, storage.dtype, storage, tensor.offset * storage.itemsize, strides)
    return view.astype(np.float32)
