"""The paper's tokenizer, and one for any text. Stored models depend on both, so neither may change."""

import re
import unicodedata

import regex

_WORD = re.compile(r"\w+")
# The same split for ASCII text, several times faster.
_ASCII_SEPARATORS = bytes(code if _WORD.match(chr(code)) else ord(" ") for code in range(256))

_LINE_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_MARKS = r"[!-/:-@\[-^`{-~]+"
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTERS = rf"[^\W{_UNSPACED}]+"
_TOKEN = regex.compile(rf"{_LETTERS}(?:'{_LETTERS})*|{_MARKS}|[{_UNSPACED}\p{{P}}\p{{S}}]\p{{M}}*")
_ASCII_TOKEN = re.compile(rf"\w+(?:'\w+)*|{_MARKS}", re.ASCII)  # Again the same split, faster.


def tokenize(text: str, lowercase: bool, tokenizer: str = "paper") -> list[str]:
    """Of "It's 10/10!", `paper` makes It, s, 10, 10 and `general` makes It's, 10, /, 10, !"""
    if tokenizer == "general":
        text = unicodedata.normalize("NFKC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
        text = _LINE_BREAK.sub(" ", text.lower() if lowercase else text)
        return _ASCII_TOKEN.findall(text) if text.isascii() else _TOKEN.findall(text)
    if lowercase:
        text = text.lower()
    if text.isascii():
        return text.encode().translate(_ASCII_SEPARATORS).decode().split()
    return _WORD.findall(text)
