"""The stages that turn raw text into a vocabulary and an encoded corpus."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from advtext.data.corpus import NO_CLASS, Corpus, write_corpus
from advtext.data.documents import Split
from advtext.data.own_files import training_input
from advtext.data.readers import read_documents
from advtext.data.tfds_tables import is_tfds_name
from advtext.data.tokenizer import tokenize, tokens_of
from advtext.data.vocabulary import WORDS_FILE, Vocabulary
from advtext.errors import UserError
from advtext.files import exclusive, read_record, write_record
from advtext.setting_fields import resolve
from advtext.settings import CorpusSettings, Source, Tokenization, VocabularySettings

_RECORD_FILE = "vocab.json"


def gen_vocab(given: Mapping[str, Any]) -> None:
    """Counts words in the training text, and writes vocab.txt and vocab_freq.txt."""
    settings = VocabularySettings(**given)
    folder = _output_folder(settings)
    splits = {Split.TRAIN}
    if settings.use_unlabeled:
        splits.add(Split.UNLABELED)
    if settings.include_validation:
        splits.add(Split.VALID)
    texts = (
        tokens_of(document.text, settings) for document in read_documents(settings, splits, announce=True)
    )
    left_out = _stop_words() if settings.remove_stop_words else set()
    vocabulary = Vocabulary.build(
        texts,
        settings.doc_count_threshold,
        settings.max_vocab_size,
        left_out,
        settings.pool_rare_numbers,
        keep_unknown=settings.tokenizer == "ulmfit",
    )
    saved = dataclasses.asdict(settings)
    if settings.dataset == "csv":  # Later files are read by the columns that were found in this one.
        next(iter(train := training_input(settings)))
        saved["text_column"] = settings.text_column or train.columns.text
        saved["label_column"] = settings.label_column or train.columns.label
    saved |= {
        name: str(Path(path).absolute())
        for name, path in given.items()
        if _is_input(name) and path and not is_tfds_name(path)
    }
    with exclusive(folder):
        vocabulary.save(folder)
        write_record(folder / _RECORD_FILE, {"vocabulary": vocabulary.digest, "settings": saved})
    print(f"Wrote {len(vocabulary):,} words, counted {sum(vocabulary.counts):,} times, to {folder}.")


def gen_data(given: Mapping[str, Any]) -> None:
    """Encodes every document as word ids. The input and its options are taken over from gen_vocab."""
    settings = CorpusSettings(**given)
    folder = _output_folder(settings)
    words_path = Path(settings.vocab_file or folder / WORDS_FILE)
    vocabulary = Vocabulary.load(words_path)
    record_path = words_path.with_name(_RECORD_FILE)
    if record_path.exists() and (record := read_record(record_path))["vocabulary"] == vocabulary.digest:
        earlier = record["settings"]
        if settings.vocab_file:  # A borrowed vocabulary fixes how text is split, but not which text.
            known = Tokenization.recorded(earlier)
        else:
            known = VocabularySettings(**earlier).decisive(Source)
            given = {name: path for name, path in earlier.items() if _is_input(name)} | dict(given)
        settings = resolve(CorpusSettings, given, known, f"the vocabulary in {words_path.parent}")
    encoded = (
        (vocabulary.encode(tokens_of(document.text, settings)), document.split, document.label)
        for document in read_documents(settings, set(Split))
    )
    with exclusive(folder):
        write_corpus(folder, encoded, vocabulary, settings.decisive())
    _describe(Corpus(folder))


def _is_input(name: str) -> bool:
    return name.endswith(("_input_dir", "_input_file")) or name in (
        "train_file",
        "unlabeled_file",
        "test_file",
    )


def _stop_words() -> set[str]:
    """SMART's list, which Lewis et al. (2004) use, with "don't" and its like split as the text is."""
    from RAKE import SmartStopList

    return set(tokenize(" ".join(SmartStopList()), lowercase=True))


def _output_folder(settings: Source) -> Path:
    folder = Path(settings.output_dir)
    if (folder / "run.json").exists():
        raise UserError(f"--output_dir: {folder} holds a model, whose vocabulary would be overwritten.")
    return folder


def _describe(corpus: Corpus) -> None:
    print(f"Wrote a corpus with {len(corpus.classes):,} classes to {corpus.folder}.")
    for split in Split:
        documents = corpus.documents(split)
        line = (
            f"  {split.name.lower():10}{len(documents):>10,} documents{documents.lengths.sum():>14,} tokens"
        )
        if empty := (documents.lengths == 1).sum():
            line += f"; {empty:,} with no known word"
        if split == Split.TEST and (unseen := (documents.labels == NO_CLASS).sum()):
            line += f"; {unseen:,} of classes not seen in training, which will count as errors"
        print(line)
