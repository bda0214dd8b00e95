"""The paper's data sets: their layouts, their splits and their downloads."""

import collections
import contextlib
import hashlib
import http.server
import itertools
import shutil
import socket
import threading
from pathlib import Path

import pytest
from support import refusal, run, write_csv

from advtext.data import download
from advtext.data.corpus import NO_CLASS, Corpus
from advtext.data.documents import Split
from advtext.data.readers import read_documents
from advtext.data.tokenizer import tokens_of
from advtext.settings import ClassifierSettings, Source, Tokenization
from advtext.training import tasks

NUMBERS = itertools.count()


def lines(kind, count):
    """Each has a word of its own, which says what its file holds."""
    return [f"the story {kind}{next(NUMBERS)}" for _ in range(count)]


def write(path, rows, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{row}\r\n" for row in rows), encoding)


def imdb(root):
    for part in ("train/pos", "train/neg", "test/pos", "test/neg", "train/unsup"):
        for number, text in enumerate(lines("unlab" if "unsup" in part else part[:-4], 20)):
            write(root / part / f"{600 * number}_7.txt", [text])
    return {"dataset": "imdb"}


def dbpedia(root):
    for name in ("train", "test"):
        write_csv(
            root / f"{name}.csv", [(1 + n % 2, "Title", text) for n, text in enumerate(lines(name, 40))]
        )
    return {"dataset": "dbpedia"}


def ag_news(root):
    return dbpedia(root) | {"dataset": "ag_news"}


def yelp(root):
    for name in ("train", "test"):
        write_csv(root / f"{name}.csv", [(1 + n % 5, text) for n, text in enumerate(lines(name, 40))])
    return {"dataset": "yelp_full"}


def trec(root):
    for name, file in (("train", "train_5500.label"), ("test", "TREC_10.label")):
        write(
            root / file,
            [f"{['NUM:dist', 'LOC:city'][n % 2]} {text}" for n, text in enumerate(lines(name, 40))],
        )
    return {"dataset": "trec"}


def rcv1_csv(root):
    for name in ("train", "test", "unlab"):
        write_csv(root / f"{name}.csv", [(n % 2, text) for n, text in enumerate(lines(name, 40))])
    return {"dataset": "rcv1"}


def context(root, train, test, suffix, unlabelled):
    for name, stem in (("train", train), ("test", test)):
        write(root / f"{stem}.txt.tok", lines(name, 40))
        write(root / f"{stem}{suffix}", ["1", "2"] * 20)
    for stem in unlabelled:
        write(root / f"{stem}.txt.tok", lines("unlab", 20))


def rcv1_context(root):
    context(root, "rcv1-1m-train", "rcv1-1m-test", ".lvl2", ["rcv1-199609", "rcv1-199706"])
    shutil.copy(root / "rcv1-1m-test.txt.tok", root / "rcv1-199707.txt.tok")  # The test month.
    return {"dataset": "rcv1"}


def elec(root):
    context(root, "elec-25k-train", "elec-test", ".cat", ["elec-25k-unlab00", "elec-25k-unlab01"])
    return {"dataset": "elec"}


def story(path, day, text, codes):
    codes = "".join(f'<code code="{code}"/>' for code in codes)
    xml = f"""<?xml version="1.0" encoding="iso-8859-1" ?><newsitem itemid="1" date="{day}">
        <headline>Caf\xe9</headline><text><p>{text}</p><p>&amp; more</p></text><metadata>
        <codes class="bip:countries:1.0"><code code="GFR"/></codes>
        <codes class="bip:topics:1.0">{codes}</codes></metadata></newsitem>"""
    write(path, [xml], "latin-1")


def rcv1_newsml(root):
    for name, day in (("train", "1996-08-31"), ("unlab", "1997-06-30"), ("test", "1997-07-01")):
        for number, text in enumerate(lines(name, 40)):
            codes = [["C15", "C151", "CCAT"], ["GCAT", "GSPO"]][number % 2]
            story(root / day / f"{number}newsML.xml", day, text, codes)
    story(root / "two_topics.xml", "1996-08-20", "ambiguous", ["C15", "E21"])
    return {"dataset": "rcv1"}


def rotten_tomatoes(root):
    for label in ("pos", "neg"):
        write(root / f"rt-polarity.{label}", [f"{text} … café" for text in lines("any", 50)], "cp1252")
    reviews = [f"review/text: {text}" for text in (*lines("unlab", 40), "long " * 25)]
    write(root / "movies.txt", ["review/summary: short", *reviews])
    return {"dataset": "rt", "amazon_unlabeled_input_file": str(root / "movies.txt")}


def source_of(layout, root, **flags):
    flags |= layout(root)
    return flags | {f"{flags['dataset']}_input_dir": str(root), "output_dir": str(root.parent / "data")}


@pytest.mark.parametrize(
    "layout", [imdb, dbpedia, ag_news, yelp, trec, rcv1_csv, rcv1_context, rcv1_newsml, elec, rotten_tomatoes]
)
def test_splits_are_disjoint_and_only_training_labels_are_trained_on(layout, tmp_path, monkeypatch):
    flags = source_of(layout, tmp_path / "raw")
    documents = list(read_documents(Source(**flags), set(Split)))
    assert len({text for text, *_ in documents}) == len(documents)
    for text, split, label in documents:
        assert ("unlab" in text) == (split == Split.UNLABELED) == (label is None)
        assert layout is rotten_tomatoes or ("test" in text) == (split == Split.TEST)
    counts = collections.Counter(split for _, split, _ in documents)
    assert 0 < counts[Split.VALID] < counts[Split.TRAIN] and counts[Split.TEST]
    assert counts[Split.UNLABELED] == {imdb: 20, dbpedia: 0, ag_news: 0, yelp: 0, trec: 0}.get(layout, 40)

    run("gen_vocab", **flags, doc_count_threshold=0)
    run("gen_data", output_dir=flags["output_dir"])
    corpus, drawn = Corpus(Path(flags["output_dir"])), []
    own_words = {
        next(word for word in text.split() if word[-1].isdigit()): split for text, split, _ in documents
    }
    assert {own_words[word] for word in corpus.vocabulary.words if word in own_words} <= {
        Split.TRAIN,
        Split.UNLABELED,
    }
    batcher = tasks.Batcher
    monkeypatch.setattr(
        tasks, "Batcher", lambda rows, *rest, **named: drawn.append(rows) or batcher(rows, *rest, **named)
    )
    sizes = {"embedding_dims": 2, "rnn_cell_size": 2, "num_classes": 2}
    tasks.make_task(
        ClassifierSettings(data_dir="-", train_dir="-", adv_training_method="vat", **sizes), corpus, 1
    )
    labelled, for_vat = drawn
    assert len(labelled) == counts[Split.TRAIN] and NO_CLASS not in labelled.labels
    assert len(for_vat) == counts[Split.TRAIN] + counts[Split.UNLABELED]


def test_a_newsml_story_is_its_headline_and_text_under_its_second_level_topic(tmp_path):
    text, _, label = next(read_documents(Source(**source_of(rcv1_newsml, tmp_path / "raw")), {Split.TEST}))
    assert (text[:14], text[-6:], label) == ("Café the story", "& more", "C15")


def test_each_seed_tests_another_tenth_of_rotten_tomatoes(tmp_path):
    flags = source_of(rotten_tomatoes, tmp_path / "raw")
    tests = [list(read_documents(Source(**flags, rt_split_seed=seed), {Split.TEST})) for seed in (0, 1, 0)]
    assert tests[0] == tests[2] != tests[1] and len(tests[1]) == 10
    assert tests[0][0].text.endswith("… café")


def test_stop_words_are_removed_and_labels_must_line_up(tmp_path):
    flags = source_of(elec, tmp_path / "raw", remove_stop_words=True)
    run("gen_vocab", **flags)
    assert (tmp_path / "data/vocab.txt").read_text().split() == ["story", "</s>"]
    write(tmp_path / "raw/elec-test.cat", ["1"] * 39)
    assert "Line 40 is in only one of" in refusal("gen_vocab", **flags)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"output_bigrams": True}, "a </s>_a b a_b b_</s>"),
        ({"output_bigrams": True, "output_unigrams": False}, "</s>_a a_b b_</s>"),
        ({"output_char": True, "lowercase": False}, "A , <space> b"),
    ],
)
def test_the_releases_kinds_of_token(flags, expected):
    assert tokens_of(" A, b\n", Tokenization(**flags)) == expected.split()


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Points a data set's download at a loopback port, and returns a small archive's bytes."""
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def at(port, layout):
        dataset = layout(tmp_path / "site/set")["dataset"]
        data = Path(shutil.make_archive(tmp_path / "set", "gztar", tmp_path / "site", "set")).read_bytes()
        url = f"http://127.0.0.1:{port}/set.tar.gz"
        archive = download.Archive(url, len(data), hashlib.sha256(data).hexdigest(), "set")
        monkeypatch.setitem(download.ARCHIVES, dataset, archive)
        return {"dataset": dataset, "output_dir": tmp_path / "data"}, data

    return at


@contextlib.contextmanager
def serving():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(server.length))
            self.end_headers()
            self.wfile.write(server.body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_trecs_files_are_downloaded_as_they_are(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    with serving() as server:
        server.body = b"NUM:dist How far ?\n"
        server.length = len(server.body)
        for name in ("train_5500.label", "TREC_10.label"):
            url, digest = (
                f"http://127.0.0.1:{server.server_port}/{name}",
                hashlib.sha256(server.body).hexdigest(),
            )
            monkeypatch.setitem(download.ARCHIVES, name, download.Archive(url, server.length, digest, ""))
        documents = read_documents(Source(dataset="trec", output_dir="-"), set(Split))
        assert [(text, label) for text, _, label in documents] == [("How far ?", "NUM")] * 2


def test_general_text_is_cut_at_sentence_ends_and_loses_no_word(tmp_path):
    articles = [
        " ".join(f"{n}_{word}" + "." * (word % 30 == 29 and n > 0) for word in range(450)) for n in range(600)
    ]
    write(tmp_path / "wiki.txt", ["", *articles])
    source = Source(dataset="general", general_input_file=str(tmp_path / "wiki.txt"), output_dir="-")
    passages = list(read_documents(source, set(Split)))
    assert " ".join(text for text, *_ in passages) == " ".join(articles)
    assert [len(text.split()) for text, *_ in passages[:5]] == [200, 200, 50, 60, 60]
    trained, held_out = (
        {text.partition("_")[0] for text, at, _ in passages if at == split}
        for split in (Split.TRAIN, Split.VALID)
    )
    assert held_out and not trained & held_out


@pytest.mark.parametrize("layout", [imdb, dbpedia, rotten_tomatoes])
def test_a_broken_download_is_refused_and_a_whole_one_is_kept(publish, layout):
    with serving() as server:
        flags, data = publish(server.server_port, layout)
        server.length = len(data)
        for server.body in (data[:-100], data[:-1] + b"!"):
            assert "Could not fetch" in refusal("gen_vocab", **flags)
        server.body = data
        run("gen_vocab", **flags)
    run("gen_data", output_dir=flags["output_dir"])
    assert len(Corpus(flags["output_dir"]).documents(Split.TEST)) == (10 if layout is rotten_tomatoes else 40)


def test_an_unreachable_server_gets_a_message_on_supplying_the_files(publish):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        flags, _ = publish(deaf.getsockname()[1], imdb)
        assert "--imdb_input_dir=set" in refusal("gen_vocab", **flags)
