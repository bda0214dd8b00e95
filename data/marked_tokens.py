"""ULMFiT's tokens: English split as spaCy splits it, with fastai 1's markers. Stored models depend on it."""

import functools
import html
import itertools
import re

from advtext.data.vocabulary import UNKNOWN

# What markup, the CSV files of Zhang et al. and WikiText leave in a text.
_RESIDUE = {
    **{"#39;": "'", "#146;": "'", "quot;": "'", "#36;": "$", "amp;": "&", "nbsp;": " "},
    **{"<br />": "\n", "\\n": "\n", '\\"': '"', "\\": " \\ "},
    **{"<unk>": " xxunk ", " @.@ ": ".", " @-@ ": "-", " @,@ ": ","},
}
_ANY_RESIDUE = re.compile("|".join(map(re.escape, _RESIDUE)))
_ENTITY = re.compile(r"&#?\w{1,10};")
_REPEATED_CHARACTER = re.compile(r"(\S)\1{3,}")
_REPEATED_WORD = re.compile(r"\b(\w++\W++)\1{3,}")
_APOSTROPHE = "['\N{RIGHT SINGLE QUOTATION MARK}]"
_CLITIC, _NOT = rf"{_APOSTROPHE}(?i:s|m|d|re|ve|ll)\b", rf"n{_APOSTROPHE}t\b"
_ABBREVIATIONS = "Mrs?|Ms|Dr|St|Jr|Sen|Gov|vs|Inc|Corp|Co|Ltd|Bros|Jan|Feb|Aug|Sept|Oct|Nov|Dec"
_TOKEN = re.compile(
    "|".join(
        [
            r"\n(?:[ \r]*+\n)*",
            rf"(?:[A-Za-z]\.){{2,}}|(?:{_ABBREVIATIONS}|[A-Z])\.(?![.\w])",
            rf"\w+?(?={_NOT})|{_NOT}|{_CLITIC}|can(?=not\b)|gon(?=na\b)",
            r"\d++(?:[.,:]\d+)+\w*",
            rf"\w+(?:(?!{_CLITIC}){_APOSTROPHE}\w+|\.[a-z]\w*|&\w+)*",
            r"\.{2,}|-{2,}|\S",
        ]
    )
)


def line_breaks(count: int) -> str:
    """As a token. A vocabulary file cannot hold the characters themselves."""
    return f"<newline:{count}>"


def tokenize(text: str, lowercase: bool) -> list[str]:
    """Of "It's SO good!!!!" it makes xxbos, xxmaj, it, 's, xxup, so, good, xxrep, 4, !"""
    text = _ENTITY.sub(lambda match: html.unescape(match[0]), text)
    text = _ANY_RESIDUE.sub(lambda match: _RESIDUE[match[0]], text)
    text = _REPEATED_CHARACTER.sub(lambda match: f" xxrep {len(match[0])} {match[1]} ", text)
    text = _REPEATED_WORD.sub(lambda match: f" xxwrep {len(match[0]) // len(match[1])} {match[1]} ", text)
    marked = map(_marked, _TOKEN.findall(text.strip()), itertools.repeat(lowercase))
    return ["xxbos", *itertools.chain.from_iterable(marked)]


@functools.lru_cache(2**16)
def _marked(token: str, lowercase: bool) -> tuple[str, ...]:
    if token[0] == "\n":
        return (line_breaks(token.count("\n")),)
    if token == "xxunk":
        return (UNKNOWN,)
    if not lowercase:
        return (token,)
    if len(token) > 1 and token.isupper():
        return "xxup", token.lower()
    return ("xxmaj", token.lower()) if token[0].isupper() and token[1:].islower() else (token.lower(),)
