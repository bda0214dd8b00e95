"""The folder of the general-domain language models, which tables and seeds share."""

import functools
from pathlib import Path

from advtext.data.corpus import RECORD_FILE, Corpus
from advtext.data.documents import Split
from advtext.data.stages import gen_data, gen_vocab
from advtext.errors import UserError
from advtext.files import read_record
from advtext.recipes.plan import Flags
from advtext.training.run_folder import RunFolder

# What `describe` names as the source when no file was given.
IMPORTED, OWN_TEXT, DOWNLOADED = NOT_FILES = ("imported weights", "the task's own text", "WikiText-103")


class General:
    def __init__(self, folder: Path, input_file: str, text: Flags, stand_in: Corpus | None) -> None:
        """`text` is for gen_vocab. Without a file or a `stand_in`, WikiText-103 is downloaded."""
        self.folder, self._input_file, self._text, self._stand_in = folder, input_file, text, stand_in

    def run(self, name: str) -> RunFolder:
        return RunFolder(self.folder / name)

    def is_imported(self, name: str) -> bool:
        return self.run(name).has_checkpoint() and not self.run(name).description().corpus

    @functools.cached_property
    def corpus(self) -> Corpus:
        data = self.folder / "data"
        if not (data / RECORD_FILE).exists():
            if self._stand_in and not self._input_file:
                return self._stand_in
            gen_vocab(
                self._text
                | {"dataset": "general", "general_input_file": self._input_file, "output_dir": str(data)}
            )
            gen_data({"output_dir": str(data)})
        if self._input_file and Path(self._input_file).resolve() != Path(self._source()).resolve():
            raise UserError(
                f"{self.folder} was made from another --general_input_file. Choose another --general_dir."
            )
        return Corpus(data)

    def describe(self, name: str) -> Flags:
        if self.is_imported(name):
            return {"source": IMPORTED, "tokens": 0, "seconds": 0.0}
        source = OWN_TEXT if self.corpus is self._stand_in else Path(self._source()).name
        return {
            "source": source or DOWNLOADED,
            "tokens": int(self.corpus.documents(Split.TRAIN, Split.UNLABELED).lengths.sum()),
            "seconds": self.run(name).progress().seconds,
        }

    def _source(self) -> str:
        return str(read_record(self.folder / "data/vocab.json")["settings"]["general_input_file"])
