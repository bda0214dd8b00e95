"""What an importer returns."""

from typing import NamedTuple

from advtext.data.vocabulary import Vocabulary
from advtext.settings import Sizes, Tokenization
from advtext.training.run_folder import Arrays


class Imported(NamedTuple):
    weights: Arrays  # Under our names.
    averages: Arrays
    step: int
    sizes: Sizes
    classes: list[str]  # A language model has none.
    vocabulary: Vocabulary
    tokenization: Tokenization
