"""The reader of users' own files: named classes, a held-out sample, and no text on two sides."""

import collections
import hashlib
from collections.abc import Callable, Iterator

from advtext.data.documents import Document, Split
from advtext.data.headers import Wanted
from advtext.data.inputs import Input, class_key
from advtext.data.tfds_tables import companion
from advtext.errors import UserError
from advtext.settings import Source

MAX_CLASSES = 1000
_VALIDATION_SHARE = 0.1
_MAX_VALIDATION = 1000  # Enough to weigh two models against each other. The rest is worth more in training.
_CLASSES_SHOWN = 20
_LEFT_OUT = "Repeats of a validation or test text, left out"


def training_input(source: Source) -> Input:
    if not source.train_file:
        raise UserError("--dataset=csv needs --train_file.")
    return Input(source.train_file, source, Wanted(source.text_column, source.label_column), labelled=True)


def read_own_files(source: Source, announce: bool) -> Iterator[Document]:
    say = print if announce else str
    train = training_input(source)
    training, spellings = _survey(train)
    names = {class_key(label): label for label, _ in spellings.most_common()[::-1]}  # The commonest spelling.
    if len(names) < 2:
        found = f"only the class {min(spellings)!r}" if names else "no labels"
        raise UserError(
            f"{train.summary('the rows')}\nIt has {found}. A classifier needs two classes or more."
        )
    held_out = _hold_out(training)
    train.notes["Other spellings of a class's name, merged"] = sum(
        count for label, count in spellings.items() if label != names[class_key(label)]
    )
    train.notes["Rows held out for validation"] = sum(each in held_out for each, _ in training)
    say(train.summary(f"{len(training):,} labelled rows"))
    say(_describe_classes(collections.Counter(names[key] for _, key in training)))

    scored = set(held_out)
    if test_file := source.test_file or companion(source.train_file, "test"):
        test, trained_on = Input(test_file, source, train.columns, True, "test"), {it for it, _ in training}
        for text, label in rows_to_test(test, say, required=bool(source.test_file)):
            scored.add(fingerprint := _fingerprint(text))
            if label:
                test.notes["Repeats of a training text, which flatter the score"] += fingerprint in trained_on
                yield Document(text, Split.TEST, names.get(class_key(label), label))

    unlabelled_file = source.unlabeled_file or companion(source.train_file, "unsupervised")
    class_of = {label: names[class_key(label)] for label in spellings}
    for rows in (train, *([Input(unlabelled_file, source, train.columns)] if unlabelled_file else [])):
        count = 0
        for text, label in _filled(rows):
            if label:
                yield Document(
                    text, Split.VALID if _fingerprint(text) in held_out else Split.TRAIN, class_of[label]
                )
            elif _fingerprint(text) in scored:
                rows.notes[_LEFT_OUT] += 1
            else:
                count += 1
                yield Document(text, Split.UNLABELED, None)
        if rows is not train or count or rows.notes[_LEFT_OUT]:
            say(rows.summary(f"{count:,} unlabelled rows"))


def rows_to_test(
    test: Input, say: Callable[[str], object], required: bool = True
) -> Iterator[tuple[str, str]]:
    """Those without a label are among them, for the caller to skip."""
    count = 0
    for text, label in _filled(test):
        test.notes["Rows without a label, skipped"] += not label
        count += bool(label)
        yield text, label
    if required and not count:
        raise UserError(f"{test.name} has no labelled row to test against.")
    say(test.summary(f"{count:,} test rows"))


def _filled(rows: Input) -> Iterator[tuple[str, str]]:
    for text, label in rows:
        if label or text.strip():
            yield text, label
        else:
            rows.notes["Empty rows, skipped"] += 1


def _survey(train: Input) -> tuple[list[tuple[bytes, str]], collections.Counter[str]]:
    """Each labelled row's fingerprint and class, and how the labels are spelled."""
    training: list[tuple[bytes, str]] = []
    keys: dict[str, str] = {}
    spellings: collections.Counter[str] = collections.Counter()
    for text, label in _filled(train):
        if not label:
            continue
        if label not in keys:
            keys[label] = class_key(label)
            if len(set(keys.values())) > MAX_CLASSES:
                raise UserError(
                    f"{train.summary('the first rows')}\nIt has more than {MAX_CLASSES:,} classes, "
                    "which is the limit. If that is the wrong column, name another with --label_column."
                )
        training.append((_fingerprint(text), keys[label]))
        spellings[label] += 1
        train.notes["Labelled rows with no text"] += not text.strip()
    return training, spellings


def _describe_classes(counts: collections.Counter[str]) -> str:
    """The rarest are always named, as a mistyped label shows up among them."""
    shown = [f"{name[:40]!r} {count:,}" for name, count in counts.most_common()]
    if len(shown) > _CLASSES_SHOWN:
        shown[_CLASSES_SHOWN // 2 : -_CLASSES_SHOWN // 2] = ["..."]
    return f"  {len(counts):,} classes: {', '.join(shown)}."


def _fingerprint(text: str) -> bytes:
    return hashlib.sha256(" ".join(text.lower().split()).encode(errors="replace")).digest()[:12]


def _hold_out(rows: list[tuple[bytes, str]]) -> set[bytes]:
    """The same share of each class's distinct texts, whatever the order of the rows."""
    classes_of, texts_of = collections.defaultdict(set), collections.defaultdict(list)
    for fingerprint, label in rows:
        classes_of[fingerprint].add(label)
    for fingerprint, labels in sorted(classes_of.items()):
        if len(labels) == 1:  # A text with two labels has no right answer to validate against.
            texts_of[labels.pop()].append(fingerprint)
    share = min(_VALIDATION_SHARE, _MAX_VALIDATION / len(classes_of))
    return {each for texts in texts_of.values() for each in texts[: round(share * len(texts))]}
