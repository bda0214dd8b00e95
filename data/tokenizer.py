"""The paper's tokenizer, and one for any text. Stored models depend on both, so neither may change."""

import itertools
import re
import unicodedata
from collections.abc import Callable

import regex

from advtext.data import marked_tokens
from advtext.data.vocabulary import EOS
from advtext.settings import Tokenization

SPACE = "<space>"  # As a token. A vocabulary file cannot hold the character itself.

_WORD = re.compile(r"\w+")
# The same split for ASCII text, several times faster.
_ASCII_SEPARATORS = bytes(code if _WORD.match(chr(code)) else ord(" ") for code in range(256))

LINE_BREAK = r"<br ?/?>"
_LINE_BREAK = re.compile(LINE_BREAK, re.IGNORECASE)
_MARKS = r"[!-/:-@\[-^`{-~]+"
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"


def general_pattern(spell: Callable[[str], str] = str) -> str:
    """`spell` rewrites each class of characters for another engine."""
    letter, alone, mark = map(spell, (rf"[^\W{_UNSPACED}]", rf"[{_UNSPACED}\p{{P}}\p{{S}}]", r"\p{M}"))
    return rf"{letter}+(?:'{letter}+)*|{_MARKS}|{alone}{mark}*"


_TOKEN = regex.compile(general_pattern())
_ASCII_TOKEN = re.compile(rf"\w+(?:'\w+)*|{_MARKS}", re.ASCII)  # Again the same split, faster.


def normalize(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def tokenize(text: str, lowercase: bool, tokenizer: str = "paper") -> list[str]:
    """Of "It's 10/10!", `paper` makes It, s, 10, 10 and `general` makes It's, 10, /, 10, !"""
    if tokenizer == "ulmfit":
        return marked_tokens.tokenize(text, lowercase)
    if tokenizer == "general":
        text = normalize(text)
        text = _LINE_BREAK.sub(" ", text.lower() if lowercase else text)
        return _ASCII_TOKEN.findall(text) if text.isascii() else _TOKEN.findall(text)
    if lowercase:
        text = text.lower()
    if text.isascii():
        return text.encode().translate(_ASCII_SEPARATORS).decode().split()
    return _WORD.findall(text)


def tokens_of(text: str, settings: Tokenization) -> list[str]:
    """Words, pairs of words or characters, as the release makes them."""
    if settings.output_char:
        text = text.strip().lower() if settings.lowercase else text.strip()
        return [SPACE if character.isspace() else character for character in text]
    words = tokenize(text, settings.lowercase, settings.tokenizer)
    if not settings.output_bigrams or not words:
        return words
    pairs = list(map("_".join, itertools.pairwise([EOS, *words, EOS])))
    if not settings.output_unigrams:
        return pairs
    return [*itertools.chain.from_iterable(zip(words, pairs, strict=False)), pairs[-1]]
