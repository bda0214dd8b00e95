"""Users' CSV files, and the tokenizer for them."""

import collections
import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write_csv

from advtext.data.documents import Split
from advtext.data.readers import read_documents
from advtext.data.tables import as_text_cell, read_columns
from advtext.data.tokenizer import tokenize
from advtext.errors import UserError
from advtext.settings import Source

HEADER = ["text", "label"]
ROWS = [[f'Café {n}; "so, so"\nnext line', "NA" if n % 4 else "None"] for n in range(80)]


def documents(tmp_path, rows, options=None, **others):
    write_csv(tmp_path / "train.csv", rows, **options or {})
    for name, their_rows in others.items():
        write_csv(tmp_path / f"{name}.csv", their_rows)
    files = {f"{name}_file": str(tmp_path / f"{name}.csv") for name in ("train", *others)}
    return list(read_documents(Source(dataset="csv", output_dir="unused", **files), set(Split)))


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ([HEADER, *ROWS], {"delimiter": ";", "encoding": "utf-8-sig"}),
        ([HEADER, *ROWS], {"delimiter": "\t", "lineterminator": "\r", "quoting": csv.QUOTE_ALL}),
        ([["Reviews, 2024", ""], [], [" Text", "LABEL "], ["", ""], *ROWS, [], [" "]], {}),
        ([["", "label", "note", "text", ""], *([7, label, "", text, ""] for text, label in ROWS)], {}),
        ([HEADER, *([text, f" {label.lower()} " if "1" in text else label] for text, label in ROWS)], {}),
    ],
)
def test_an_untidy_file_reads_as_the_clean_one(tmp_path, rows, options):
    clean = documents(tmp_path, [HEADER, *ROWS])
    assert [[text, label] for text, _, label in clean] == ROWS
    assert documents(tmp_path, rows, options) == clean


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        ([], {}, "is empty"),
        (
            [["review", "label"], *ROWS],
            {"delimiter": ";"},
            "has 'review', 'label'. Name one with --text_column",
        ),
        ([["text", "label", "Text"], *ROWS], {}, "two columns called 'text'"),
        ([HEADER, ["a", "b"], ["good", "but long", "pos"]], {}, "line 3: expected 2 columns"),
        ([HEADER, *ROWS], {"encoding": "cp1252"}, "not UTF-8"),
        ([HEADER, *ROWS], {"encoding": "utf-16"}, "not UTF-8"),
        ([HEADER, ["a", "b"]], {"encoding": "utf-16-le"}, "not UTF-8"),
        ([HEADER, ["a", "pos"], ["b", "POS"]], {}, "and has 1"),
        ([HEADER, *([n, n] for n in range(1001))], {}, "2 to 1,000 classes"),
        ([HEADER, ["x" * 2_000_001, "pos"]], {}, "line 2: field larger"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(tmp_path, rows, options, cause):
    with pytest.raises(UserError, match=cause):
        documents(tmp_path, rows, options)


def test_validation_is_stratified_and_no_scored_text_is_learned_from(tmp_path):
    texts = [[text.upper()] for text, _ in ROWS]
    read = documents(
        tmp_path,
        [HEADER, *ROWS, *ROWS[::-1], ["no label", ""], ["alone", "rare"]],
        unlabeled=[["text"], *texts, ["To  test"], ["new"]],
        test=[HEADER, ["to test", "na"]],
    )
    by_split = {split: {text.lower() for text, its, _ in read if its == split} for split in Split}
    held_out = collections.Counter(label for _, split, label in read if split == Split.VALID)
    assert held_out == {"NA": 2 * 6, "None": 2 * 2}
    assert not by_split[Split.VALID] & by_split[Split.TRAIN]
    assert by_split[Split.UNLABELED] == by_split[Split.TRAIN] - {"alone"} | {"no label", "new"}
    assert ("to test", Split.TEST, "NA") in read


def test_an_empty_cell_is_a_row_even_where_it_is_saved_as_a_blank_line(tmp_path):
    for content in ('text\na\n\n""\nb\n\n', "id,text\n1,a\n2,\n\n,\n3,b\n"):
        (tmp_path / "in.csv").write_text(content)
        assert list(read_columns(tmp_path / "in.csv", {"text_column": "text"})) == [["a"], [""], [""], ["b"]]


def test_formulas_become_text_and_numbers_stay():
    cells = ["=1+1", "@A1", "-1+A1", "+x", "-1", "+0.5", "pos"]
    assert list(map(as_text_cell, cells)) == ["'=1+1", "'@A1", "'-1+A1", "'+x", "-1", "+0.5", "pos"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It\u2019s 10/10!!<br />Don't", "it's 10 / 10 !! don't"),
        ("很好吃OK\uff01", "很 好 吃 ok !"),
        ("हिन्दी अच्छी", "हिन्दी अच्छी"),
        ("Cafe\u0301 😀😀", "café 😀 😀"),
    ],
)
def test_the_general_tokenizer(text, words):
    assert tokenize(text, True, "general") == words.split()


@given(st.text(st.characters(max_codepoint=127)) | st.text("ab' .!_1"))
def test_its_shortcut_for_ascii_changes_nothing(text):
    assert tokenize(text + " é", False, "general") == [*tokenize(text, False, "general"), "é"]
