"""Users' CSV files, and the tokenizer for them."""

import collections
import csv
import json

import openpyxl
import pyarrow.parquet
import pytest
import tensorflow_datasets as tfds
from hypothesis import given
from hypothesis import strategies as st
from support import write_csv

from advtext.data.delimited import as_text_cell
from advtext.data.documents import Split
from advtext.data.headers import Wanted
from advtext.data.inputs import Input
from advtext.data.readers import read_documents
from advtext.data.tokenizer import tokenize
from advtext.errors import UserError
from advtext.settings import FileOptions, Source

HEADER = ["text", "label"]
ROWS = [[f'Café {n}; "so, so"\nnext line', "NA" if n % 4 else "None"] for n in range(80)]


def documents(tmp_path, rows, options=None, **others):
    write_csv(tmp_path / "train.csv", rows, **options or {})
    for name, their_rows in others.items():
        write_csv(tmp_path / f"{name}.csv", their_rows)
    files = {f"{name}_file": str(tmp_path / f"{name}.csv") for name in ("train", *others)}
    return read(**files)


def read(**flags):
    flags = {name: str(value) for name, value in flags.items()}
    return list(
        read_documents(Source(dataset="csv", output_dir="unused", **flags), set(Split), announce=True)
    )


def texts(path, content, **wanted):
    path.write_bytes(content.encode())
    return [text for text, _ in Input(str(path), FileOptions(), Wanted(**wanted))]


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ([HEADER, *ROWS], {"delimiter": ";", "encoding": "utf-8-sig"}),
        ([HEADER, *ROWS], {"delimiter": "\t", "lineterminator": "\r", "quoting": csv.QUOTE_ALL}),
        ([["Reviews, 2024", ""], [], [" Text", "LABEL "], ["", ""], *ROWS, [], [" "]], {}),
        ([["", "label", "note", "text", ""], *([7, label, "", text, ""] for text, label in ROWS)], {}),
        ([HEADER, *([text, f" {label.lower()} " if "1" in text else label] for text, label in ROWS)], {}),
        *(([HEADER, *ROWS], {"encoding": name}) for name in ("cp1252", "utf-16", "utf-16-le", "utf-16-be")),
        ([["Survey"], ["id", "v1", "v2"], *([n, label, text] for n, (text, label) in enumerate(ROWS))], {}),
        ([["Exported", "today"], ["Review", "Sentiment"], *ROWS], {"delimiter": "|"}),
        (
            [
                HEADER,
                *(
                    [text, {"Café 1;": "\uff2e\uff21", "Café 2;": "NA."}.get(text[:7], label)]
                    for text, label in ROWS
                ),
            ],
            {},
        ),
        ([HEADER, *ROWS[:9], HEADER, *ROWS[9:]], {}),
        (ROWS, {"delimiter": ";"}),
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
            [["a", "b", "label"], *([t, t, label] for t, label in ROWS)],
            {},
            "'a', 'b', 'label'. Name one with --text",
        ),
        ([["text", "x", "y"], *([t, label, label] for t, label in ROWS)], {}, "Name one with --label_column"),
        ([["Exported", "today"], ["v1", "v2"], *ROWS], {}, "whether 'Exported', 'today' is the header"),
        ([["text", "label", "Text"], *ROWS], {}, "two columns called 'text'"),
        ([HEADER, ["a", "b"], ["good", "but long", "pos"]], {}, "line 3: expected 2 columns"),
        ([HEADER, *(["хорошо", n] for n in range(50))], {"encoding": "cp1251"}, "Name it with --encoding"),
        ([["What did you like about our product?", "Verdict"], *ROWS], {}, "is the header"),
        ([HEADER, ["a", "pos"], ["b", "POS"]], {}, "only the class"),
        ([HEADER, *([n, n] for n in range(1001))], {}, "more than 1,000 classes"),
        ([HEADER, ["x" * 2_000_001, "pos"]], {}, "line 2: a text has at most"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(tmp_path, rows, options, cause):
    with pytest.raises(UserError, match=cause):
        documents(tmp_path, rows, options)


def test_validation_is_stratified_and_no_scored_text_is_learned_from(tmp_path):
    repeats = [[text.upper()] for text, _ in ROWS]
    found = documents(
        tmp_path,
        [HEADER, *ROWS, *ROWS[::-1], ["no label", ""], ["alone", "rare"]],
        unlabeled=[["text"], *repeats, ["To  test"], ["new"]],
        test=[HEADER, ["to test", "na"]],
    )
    by_split = {split: {text.lower() for text, its, _ in found if its == split} for split in Split}
    held_out = collections.Counter(label for _, split, label in found if split == Split.VALID)
    assert held_out == {"NA": 2 * 6, "None": 2 * 2}
    assert not by_split[Split.VALID] & by_split[Split.TRAIN]
    assert by_split[Split.UNLABELED] == by_split[Split.TRAIN] - {"alone"} | {"no label", "new"}
    assert ("to test", Split.TEST, "NA") in found


def test_every_format_reads_as_the_csv_file(tmp_path, monkeypatch):
    rows = [[text.replace("\n", " "), label] for text, label in ROWS] + [["no label", ""]]
    records = [{"Body": text, "n": n, "Class": label or None} for n, (text, label) in enumerate(rows)]
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(record) + "\n\n" for record in records))
    (tmp_path / "a.json").write_text(json.dumps(records, indent=1))
    (tmp_path / "a.txt").write_text(
        "".join(f"{label and '__label__' + label} {text}\n" for text, label in rows)
    )
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), tmp_path / "a.parquet")
    book = openpyxl.Workbook()
    for row in (["A title"], [], [None, *records[0]], *([None, *record.values()] for record in records)):
        book.active.append(row)
    book.save(tmp_path / "a.XLSX")
    for number, (text, label) in enumerate([*rows, ["not a text", ".git"]]):
        (folder := tmp_path / "a.folder" / (label or "unsup")).mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.txt").write_text(text, encoding="utf-16" if number % 2 else "utf-8")
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    features = {"text": tfds.features.Text(), "label": tfds.features.ClassLabel(names=["NA", "None"])}
    examples = [(n, {"text": text, "label": label or -1}) for n, (text, label) in enumerate(rows)]
    tfds.dataset_builders.store_as_tfds_dataset(
        "cafes",
        "1.0.0",
        tfds.features.FeaturesDict(features),
        {"train": examples[:-1], "unsupervised": examples[-1:]},
        data_dir=tmp_path / "tfds",
    )
    clean = set(documents(tmp_path, [HEADER, *rows]))
    for path in (*tmp_path.glob("a.*"), "tfds:cafes"):
        assert set(read(train_file=path)) == clean, path
    book.create_sheet("Notes").append(["a note"])
    book.save(tmp_path / "a.XLSX")
    with pytest.raises(UserError, match=r"'Notes'\. Name one with --sheet"):
        read(train_file=tmp_path / "a.XLSX")
    assert set(read(train_file=tmp_path / "a.XLSX", sheet="sheet")) == clean


@pytest.mark.parametrize(
    ("text", "saved_as", "flag"), [("味道很好,送餐速度快", "gb18030", ""), ("хорошо", "cp1251", "cp1251")]
)
def test_other_scripts_own_encodings(tmp_path, text, saved_as, flag):
    rows = [[f"{text} {number}", "ab"[number % 2]] for number in range(20)]
    write_csv(tmp_path / "a.csv", [HEADER, *rows], encoding=saved_as)
    assert [[text, label] for text, _, label in read(train_file=tmp_path / "a.csv", encoding=flag)] == rows


def test_text_that_spills_into_unnamed_columns_is_joined_and_reported(tmp_path, capsys):
    rows = [["v1", "v2", "", ""], *([label, text, "", ""] for text, label in ROWS), ["1.0", "a", " b", "c"]]
    assert documents(tmp_path, rows, test=[["v2", "v1"], ["new", "1"]])[::81] == [
        ("new", Split.TEST, "1.0"),
        ("a, b,c", Split.TRAIN, "1.0"),
    ]
    said = capsys.readouterr().out
    assert "81 labelled rows" in said and "joined up: 1" in said and "'NA' 60, 'None' 20, '1.0' 1" in said


@pytest.mark.parametrize(
    ("name", "content", "wanted", "expected"),
    [
        ("a.csv", 'text\na\n\n""\nb\n\n', {}, ["a", "", "", "b"]),
        ("a.csv", "id,text\n1,a\n2,\n\n,\n3,b\n", {}, ["a", "", "", "b"]),
        ("a.csv", "text\ngood, but long\nbad\n", {}, ["good, but long", "bad"]),
        (
            "a.csv",
            "It was good, but far too long\nBad, sadly\n",
            {},
            ["It was good, but far too long", "Bad, sadly"],
        ),
        ("a.csv", 'id, text, n\n1, "a, b", 2\n', {}, ["a, b"]),
        ("a.csv", "good\nbad\n", {"text": "1"}, ["good", "bad"]),
        ("a.csv", "Titel;Inhalt\na;b\n", {"text": "titel,inhalt"}, ["a b"]),
        ("a.tsv", 'id\ttext\n1\t"Great" film\n2\t"Open\n3\tshut"\n', {}, ['"Great" film', '"Open', 'shut"']),
        ("a.txt", "one\ntext\nfine, comment\na\tb\n", {}, ["one", "text", "fine, comment", "a\tb"]),
        (
            "a.csv",
            "What did you like about our product?,n\nit,1\n",
            {"text": "what did you like about our product?"},
            ["it"],
        ),
        ("a.txt", 'a,b\r\n\r\n"c\r\nNA', {}, ["a,b", "", '"c', "NA"]),
    ],
)
def test_rows_to_predict_are_all_kept(tmp_path, name, content, wanted, expected):
    assert texts(tmp_path / name, content, **wanted) == expected


def test_a_first_row_that_may_be_a_header_or_a_text_is_not_guessed(tmp_path):
    with pytest.raises(UserError, match="whether 'good' is the header"):
        texts(tmp_path / "a.csv", "good\nbad\n")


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
