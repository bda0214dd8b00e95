"""The paper's tokenizer."""

import re

_WORD = re.compile(r"\w+")
# The same split for ASCII text, several times faster.
_ASCII_SEPARATORS = bytes(code if _WORD.match(chr(code)) else ord(" ") for code in range(256))


def tokenize(text: str, lowercase: bool) -> list[str]:
    """Runs of letters, digits and underscores: "It's 10/10!" gives It, s, 10, 10."""
    if lowercase:
        text = text.lower()
    if text.isascii():
        return text.encode().translate(_ASCII_SEPARATORS).decode().split()
    return _WORD.findall(text)
