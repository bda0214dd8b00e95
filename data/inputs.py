"""A user's file as texts and labels, and an account of how it was read."""

import collections
import contextlib
import itertools
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from advtext.data import tfds_tables
from advtext.data.columns import Choice, choose
from advtext.data.delimited import folded
from advtext.data.headers import Grid, Wanted, find_header
from advtext.data.tables import Rows, Table, open_table, sampled
from advtext.data.text_files import MAX_CHARACTERS, within_limit
from advtext.errors import UserError
from advtext.settings import FileOptions


def class_key(label: str) -> str:
    """Labels with the same key are one class. pandas writes 1 as 1.0 in a column that has gaps."""
    key = folded(unicodedata.normalize("NFKC", label))
    return re.sub(r"^(-?\d+)[.,]0$|(?<=[^\W\d])\.$", r"\1", key)


class Input:
    """Iterate over it for each row's text and label. Empty rows are among them."""

    def __init__(
        self, name: str, options: FileOptions, wanted: Wanted, labelled: bool = False, split: str = "train"
    ) -> None:
        """`split` is the one to read of a data set of tensorflow-datasets, unless `name` has its own."""
        self.name, self._options, self._wanted = name, options, wanted
        self._labelled, self._split = labelled, split
        # These are known once a row has been read.
        self.columns, self._how = Wanted(required=False), ""
        self.notes: collections.Counter[str] = collections.Counter()

    def __iter__(self) -> Iterator[tuple[str, str]]:
        self.notes.clear()
        with self._open() as table:
            sample, rows = sampled(table.rows)
            grid = [row for _, row in sample]
            if self._labelled and not any(map(any, grid)):
                raise UserError(f"{self.name} is empty.")
            first, header = (0, table.names) if table.names else find_header(grid, self._wanted, self.name)
            self.notes["Rows above the header, skipped"] = sum(map(any, grid[: max(first - bool(header), 0)]))
            widths = collections.Counter(len(row) for row in grid[first:] if row).most_common(1) or [(1, 0)]
            names = header or [str(number + 1) for number in range(widths[0][0])]
            self._how = table.kind if header else f"{table.kind}, no header"
            text, label = self._choose(table, names, grid[first:])
            needed = max(*text, label or 0) + 1
            rows = itertools.islice(rows, first, None)
            for place, row in self._regular(rows, table, names, needed, text):
                joined = row[text[0]] if len(text) == 1 else " ".join(row[column] for column in text)
                if len(joined) > MAX_CHARACTERS:
                    within_limit(joined, f"{self.name}, row {place}")
                yield joined, "" if label is None else " ".join(row[label].split())

    def summary(self, rows: str) -> str:
        notes = (f"\n  {note}: {count:,}" for note, count in self.notes.items() if count)
        name = "standard input" if self.name == "-" else self.name
        return f"Read {rows} from {name} ({self._how}).{''.join(notes)}"

    def _choose(self, table: Table, names: list[str], rows: Grid) -> Choice:
        if not table.has_columns:
            return Choice([0], 1 if self._labelled else None)
        text, label = choice = choose(names, rows, self._wanted, self._labelled, self.name)
        shown = [" ".join(name.split()) for name in names]
        self.columns = Wanted(
            ",".join(shown[it] for it in text), "" if label is None else shown[label], False
        )
        self._how += f"; text in column {self.columns.text!r}"
        self._how += f", labels in {self.columns.label!r}" if self._labelled else ""
        return choice

    def _open(self) -> contextlib.AbstractContextManager[Table]:
        if tfds_tables.is_tfds_name(self.name):
            return contextlib.nullcontext(tfds_tables.open_split(self.name, self._split))
        return open_table(Path(self.name), self._options, self._wanted.names(), self._labelled)

    def _regular(self, rows: Rows, table: Table, names: list[str], needed: int, text: list[int]) -> Rows:
        """Rows that have the `needed` cells, and nothing beyond the last named column.

        A blank line is a row only within a table of one column, where it is how an empty cell is saved.
        """
        width, blank_lines = max(column for column, name in enumerate(names) if name.strip()) + 1, 0
        for place, row in rows:
            if len(row) <= 1 and not "".join(row).strip() and (len(names) > 1 or not row):
                blank_lines += len(names) == 1
                continue
            if blank_lines:
                yield from itertools.repeat((place, [""]), blank_lines)
                blank_lines = 0
            if len(row) < needed and not "".join(row).strip():
                row = [""] * needed
            spills = len(row) > width and "".join(row[width:]).strip()
            if spills and width - 1 in text:
                self.notes["Texts that ran on into unnamed columns, joined up"] += 1
                separator = table.separator or " "
                row = [*row[: width - 1], separator.join(row[width - 1 :]).rstrip(separator)]
            elif len(row) < needed or (spills and table.separator):
                raise UserError(
                    f"{self.name}, line {place}: expected {width} columns separated by {table.separator!r}, "
                    f"found {len(row)}."
                )
            if self._labelled and not table.names and row == names:
                self.notes["Repeats of the header, skipped"] += 1
            else:
                yield place, row
