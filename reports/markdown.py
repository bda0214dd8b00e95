"""Markdown in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence


def escaped(text: str) -> str:
    """Character references are text to every renderer, and keep addresses from becoming links."""
    return re.sub(r"[\\`*_\[\]<>&|#~!$:@\r\n]|(?<=www)\.", lambda match: f"&#{ord(match[0])};", text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> str:
    """Columns after the first `text_columns` hold numbers."""
    rule = ["---" if place < text_columns else "--:" for place in range(len(header))]
    padded = ([*row, *[""] * (len(header) - len(row))] for row in (header, rule, *rows))
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in padded)
