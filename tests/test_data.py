"""From raw files to an encoded corpus."""

import csv
import re

import pytest
from hypothesis import given, strategies
from support import contents, prepare, refusal, run, write_csv, write_imdb, write_topics

from advtext.data.corpus import Corpus
from advtext.data.documents import Split
from advtext.data.readers import read_documents
from advtext.data.tokenizer import tokenize
from advtext.data.vocabulary import Vocabulary
from advtext.files import exclusive
from advtext.settings import Source


def decoded(folder, split):
    corpus = Corpus(folder)
    documents, words = corpus.documents(split), corpus.vocabulary.words
    return [
        (corpus.classes[label], " ".join(words[token] for token in documents.tokens[start : start + length]))
        for start, length, label in zip(documents.starts, documents.lengths, documents.labels, strict=True)
    ]


@given(strategies.text() | strategies.text(strategies.characters(codec="ascii")), strategies.booleans())
def test_text_is_split_at_runs_of_non_word_characters(text, lowercase):
    expected = re.split(r"\W+", text.lower() if lowercase else text)
    assert tokenize(text, lowercase) == [word for word in expected if word]


def test_vocabulary_and_corpus_of_a_worked_example(tmp_path):
    write_csv(tmp_path / "train.csv", [(10, "B a, b!"), (-2, "b once once"), (10, "a c"), (9, "c b")])
    write_csv(tmp_path / "unlab.csv", [(77, "c d"), (77, "d")])
    write_csv(tmp_path / "test.csv", [(9, "leak a leak"), (10, "leak")])
    run("gen_vocab", dataset="rcv1", rcv1_input_dir=tmp_path, output_dir=tmp_path / "data")
    run("gen_data", output_dir=tmp_path / "data")
    assert (tmp_path / "data/vocab.txt").read_text() == "b\nc\na\nd\n</s>\n"
    assert (tmp_path / "data/vocab_freq.txt").read_text() == "4\n3\n2\n2\n1\n"
    assert Corpus(tmp_path / "data").classes == ["9", "-2", "10"]
    assert decoded(tmp_path / "data", Split.TRAIN)[:2] == [("10", "b a b </s>"), ("-2", "b </s>")]
    assert decoded(tmp_path / "data", Split.TEST) == [("9", "a </s>"), ("10", "</s>")]


def test_imdb_is_split_by_file_id_and_held_out_text_is_not_counted(tmp_path):
    root = write_imdb(tmp_path / "aclImdb")
    for name in ("train/pos/10621_9", "train/neg/10625_1", "test/pos/90_9", "test/neg/90_1"):
        (root / f"{name}.txt").write_text("unseen")
    for name in ("train/pos/10620_9", "train/neg/10624_1"):
        (root / f"{name}.txt").write_text("Seen")
    (root / "train/pos/._0_7.txt").write_bytes(b"\xff")
    run("gen_vocab", imdb_input_dir=root, lowercase=False, output_dir=tmp_path / "data")
    run("gen_data", output_dir=tmp_path / "data")
    corpus = Corpus(tmp_path / "data")
    assert [len(corpus.documents(split)) for split in Split] == [50, 14, 62, 30]
    assert {"Seen", "unseen", "br"} & set(corpus.vocabulary.words) == {"Seen", "br"}
    assert all(
        f"class{label}" in text for label, text in decoded(corpus.folder, Split.TEST) if "class" in text
    )
    assert "--lowercase=True contradicts" in refusal("gen_data", output_dir=corpus.folder, lowercase=True)


def test_dbpedia_joins_title_and_abstract(tmp_path):
    for name in ("train.csv", "test.csv"):
        write_csv(tmp_path / name, [(1, "Title", 'An "abstract",\nin two lines')])
    source = Source(dataset="dbpedia", dbpedia_input_dir=str(tmp_path), output_dir="-")
    assert list(read_documents(source, {Split.TEST})) == [
        ('Title An "abstract",\nin two lines', Split.TEST, "1")
    ]


def test_no_movie_review_is_in_two_splits():
    documents = list(read_documents(Source(dataset="movie_reviews", output_dir="-"), set(Split)))
    assert len(documents) == 25_000
    assert len({(text, split) for text, split, _ in documents}) == len({text for text, *_ in documents})


@pytest.mark.parametrize("heading", [[], [["Class", "Text"]], [["2024 export"], [], ["class", "text"]]])
@pytest.mark.parametrize(
    "options",
    [
        {"encoding": "utf-8-sig"},
        {"lineterminator": "\r", "delimiter": "\t"},
        {"quoting": csv.QUOTE_ALL, "delimiter": ";"},
    ],
)
def test_an_untidy_csv_gives_the_clean_corpus(two_classes, tmp_path, heading, options):
    raw = write_topics(tmp_path / "raw", [1, 2])
    for path in raw.iterdir():
        rows = list(csv.reader(path.read_text().splitlines()))
        write_csv(
            path,
            [*heading, *([f"{n}.0", t, ""] for n, t in rows[:5]), [], ["", ""], *rows[5:], []],
            **options,
        )
    run("gen_vocab", dataset="rcv1", rcv1_input_dir=raw, output_dir=tmp_path / "data")
    run("gen_data", output_dir=tmp_path / "data")
    assert Corpus(tmp_path / "data").digest == Corpus(two_classes).digest


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"1,a\nsport,b\n", "line 2: the class must be a whole number"),
        (b"n/a,a\n2,b\n", "line 1: the class must be a whole number"),
        (b"1,a\n2;b\n", "line 2: expected 2 columns separated by ','"),
        (b"1,a\n2,b,c\n", "line 2: expected 2 columns"),
        (b'1,"a\n2,b\n', "unexpected end of data"),
        pytest.param(b"1," + b"a " * 1_000_001, "line 1: a text has at most 2,000,000", id="too long"),
        ("1,café\n".encode() + b"2,caf\xe9\n", "not utf-8 text after"),
    ],
)
def test_a_bad_csv_is_named_and_the_earlier_corpus_kept(tmp_path, text, cause):
    data = prepare(tmp_path, [1, 2])
    before = contents(data)
    (tmp_path / "raw/test.csv").write_bytes(text)
    message = refusal("gen_data", output_dir=data)
    assert "test.csv" in message
    assert cause in message
    assert contents(data) == before


def test_a_corpus_notices_a_new_vocabulary_and_a_cut_file(tmp_path):
    data, training = prepare(tmp_path, [1, 2]), {"train_dir": tmp_path / "run"}
    run("gen_vocab", dataset="rcv1", rcv1_input_dir=tmp_path / "raw", output_dir=data, max_vocab_size=3)
    assert "Run gen_data again" in refusal("pretrain_lm", data_dir=data, **training)
    run("gen_data", output_dir=data)
    (path,) = data.glob("*.bin")
    path.write_bytes(path.read_bytes()[:-4])
    assert f"{path} is damaged" in refusal("pretrain_lm", data_dir=data, **training)


def test_two_commands_cannot_write_one_folder(tmp_path):
    data = prepare(tmp_path, [1, 2])
    with exclusive(data):
        assert "Another command is writing" in refusal("gen_data", output_dir=data)


def test_rare_numbers_are_pooled_by_their_count_of_digits():
    texts = [["call", "0800123", "2"], ["2", "0900456789", "b4"]]
    vocabulary = Vocabulary.build(texts, 0, 10, pool_rare_numbers=True)
    assert dict(zip(vocabulary.words, vocabulary.counts, strict=True)) == {
        "2": 2,
        "<digits:5>": 2,
        "<digits:1>": 1,
        "call": 1,
        "</s>": 1,
    }
    encoded = vocabulary.encode(["2", "7", "77", "new", "12345"])
    assert [vocabulary.words[each] for each in encoded] == ["2", "<digits:1>", "<digits:5>", "</s>"]
