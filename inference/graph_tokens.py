"""The tokenizers of data/tokenizer.py in plain TensorFlow operations, for exported models.

TensorFlow can neither normalise Unicode nor lower-case it as Python does. So a table maps each character,
and words are compared in their decomposed form, which needs no rules for composing.
"""

import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import regex
import tensorflow as tf

from advtext.data import tokenizer
from advtext.data.vocabulary import DIGIT, NUMBERS, UNKNOWN
from advtext.errors import UserError
from advtext.settings import Tokenization

_CASED, _IGNORED = r"\p{Lu}\p{Ll}\p{Lt}", r"\p{Mn}'.:\x{2019}"
_FINAL_SIGMA = rf"([{_CASED}][{_IGNORED}]*)\x{{3a3}}([{_IGNORED}]*(?:[^{_CASED}{_IGNORED}]|$))"


class GraphTokenizer(tf.Module):
    def __init__(self, words: Sequence[str], settings: Tokenization) -> None:
        super().__init__()
        if settings.output_bigrams or settings.output_char:
            raise UserError("Only a model whose tokens are words can be run as a TensorFlow graph.")
        if (
            settings.tokenizer == "ulmfit" or UNKNOWN in words
        ):  # TensorFlow's expressions cannot find repeats.
            raise UserError("A model with --tokenizer=ulmfit cannot be run as a TensorFlow graph.")
        self._general, self._lowercase, self._eos = (
            settings.tokenizer == "general",
            settings.lowercase,
            len(words) - 1,
        )
        characters = "".join(map(chr, (*range(0xD800), *range(0xE000, sys.maxunicode + 1))))
        assigned = regex.sub(r"[\p{Cn}\p{Co}]+", "", characters)
        changes = ((each, self._comparable(self._normalized(each))) for each in assigned)
        self._changes = _table([(old, new) for old, new in changes if old != new], "")
        self._combining = _table(
            [(each, rank) for each in assigned if (rank := unicodedata.combining(each))], 0
        )
        self._ids = _table(
            reversed([(self._comparable(word), index) for index, word in enumerate(words[:-1])]), -1
        )
        if self._general:
            self._token = tokenizer.general_pattern(lambda kind: _ranges(regex.finditer, kind, characters))
        else:
            self._token = _ranges(re.finditer, r"\w", characters) + "+"

    def _normalized(self, text: str) -> str:
        text = tokenizer.normalize(text) if self._general else text
        return text.lower() if self._lowercase else text

    def _comparable(self, text: str) -> str:
        # Symbols stay whole, or "not equal" would become an equals sign and a mark.
        is_word = self._general and unicodedata.category(text[0])[0] not in "SP"
        return unicodedata.normalize("NFD", text) if is_word else text

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """[texts, (tokens)]: the known words' ids, then end-of-sequence."""
        if self._lowercase:
            texts = tf.strings.regex_replace(texts, _FINAL_SIGMA, "\\1\N{GREEK SMALL LETTER FINAL SIGMA}\\2")
        texts = _by_character(texts, self._change)
        if self._general:
            texts = tf.strings.regex_replace(
                _by_character(texts, self._order_marks), "(?i)" + tokenizer.LINE_BREAK, " "
            )
        words = tf.strings.split(tf.strings.regex_replace(texts, f"(?s)({self._token})|.", r"\1 "))
        digits = tf.strings.length(words.values) - tf.strings.length(
            tf.strings.regex_replace(words.values, DIGIT, "")
        )
        known, numbers = self._ids.lookup(words.values), self._ids.lookup(tf.constant(["", *NUMBERS]))
        ids = words.with_values(
            tf.where(known >= 0, known, tf.gather(numbers, tf.minimum(digits, len(NUMBERS))))
        )
        ends = tf.fill([tf.size(texts), 1], self._eos)
        return tf.concat([tf.ragged.boolean_mask(ids, ids >= 0), ends], 1).with_row_splits_dtype(tf.int32)

    def _change(self, characters: tf.RaggedTensor) -> tf.Tensor:
        changed = self._changes.lookup(characters.values)
        return tf.where(changed == "", characters.values, changed)

    def _order_marks(self, characters: tf.RaggedTensor) -> tf.Tensor:
        """Unicode's canonical order: the marks on one letter, by their combining class."""
        ranks = tf.cast(self._combining.lookup(characters.values), tf.int64)
        letter = tf.cumsum(tf.cast(ranks == 0, tf.int64)) + characters.value_rowids()
        return tf.gather(characters.values, tf.argsort(256 * letter + ranks, stable=True))


def _by_character(texts: tf.Tensor, change: Callable[[tf.RaggedTensor], tf.Tensor]) -> tf.Tensor:
    characters = tf.strings.unicode_split(texts, "UTF-8")
    return tf.strings.reduce_join(characters.with_values(change(characters)), 1)


def _table(pairs: Iterable[tuple[str, Any]], default: Any) -> tf.lookup.StaticHashTable:
    entries = dict(pairs) or {" ": default}  # A table cannot be empty.
    return tf.lookup.StaticHashTable(
        tf.lookup.KeyValueTensorInitializer(list(entries), list(entries.values())), default
    )


def _ranges(find: Callable[[str, str], Iterable[Any]], kind: str, characters: str) -> str:
    """A class of characters spelled out, as TensorFlow's expressions know other ones and another Unicode."""
    runs = (match[0] for match in find(f"{kind}+", characters))
    return "[" + "".join(rf"\x{{{ord(run[0]):x}}}-\x{{{ord(run[-1]):x}}}" for run in runs) + "]"
