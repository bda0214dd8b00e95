"""What each part of `advtext fit` contributes: a recorded fit's rounds, built up one part at a time.

A perturbed classifier takes the steps of the recorded round, and the others half as many. It can be resumed.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from run import machine
from tasks import write_files

from advtext.data.corpus import RECORD_FILE, Corpus
from advtext.data.documents import Split
from advtext.data.stages import gen_data, gen_vocab
from advtext.recipes.plan import PRETRAINS, Flags
from advtext.reports.markdown import table
from advtext.training.run_folder import RunFolder
from advtext.training.runtime import start_tensorflow
from advtext.training.stages import pretrain_lm, train_classifier


def ladder(rounds: list[Flags], folder: Path) -> Iterator[tuple[str, str, Flags]]:
    """Each run's folder, title and flags."""
    language_model, teacher, student = rounds
    yield "language_model", "", language_model
    stopped = teacher | {"ngram_order": 0, "keep_best": True, "validate_steps": teacher["max_steps"] // 10}
    # Without a perturbation a model overfits early, so its rate falls twice as fast.
    plain = stopped | {
        "adv_training_method": "none",
        "max_steps": teacher["max_steps"] // 2,
        "learning_rate_decay_factor": teacher["learning_rate_decay_factor"] ** 2,
    }
    scratch = plain | {"embedding_dims": language_model["embedding_dims"], "embedding_rate_factor": 1.0}
    pretrained = {"pretrained_model_dir": str(folder / "language_model")}
    vectors = {"word_vectors_file": str(RunFolder(folder / "language_model").vectors_file)}
    yield "last", "bidirectional LSTM, last output", scratch | {"pooling": "last"}
    yield "max", "with max pooling", scratch
    yield "vectors", "and word vectors", plain | vectors
    yield "pretrained", "and a language model", plain | pretrained
    yield "at", "and AT", stopped | pretrained | {"adv_training_method": "at"}
    yield "vat", "and VAT in place of AT", stopped | pretrained | {"adv_training_method": "vat"}
    yield "teacher", "and both", teacher | pretrained
    taught = dict.fromkeys(("pretrained_model_dir", "teacher_dir"), str(folder / "teacher"))
    yield "student", "and a student: the whole recipe", student | taught


def prepare(fit: dict[str, Any], input_dir: Path, folder: Path) -> Corpus:
    data = folder / "data"
    if not (data / RECORD_FILE).exists():
        folder.mkdir(parents=True, exist_ok=True)
        files, _ = write_files(fit["dataset"], input_dir, folder, fit["labels"], fit["seed"])
        source = {f"{name}_file": str(path) for name, path in files.items()}
        gen_vocab({"dataset": "csv", "output_dir": str(data), **source, **fit["plan"]["vocabulary"]})
        gen_data({"output_dir": str(data)})
    return Corpus(data)


def tested(run: RunFolder, corpus: Corpus) -> dict[str, float]:
    start_tensorflow()
    from advtext.training.scoring import Scorer

    scorer = Scorer.of_run(run.best() if run.best().has_checkpoint() else run)
    return {"step": scorer.step, **scorer.metrics(corpus.documents(Split.TEST))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fit", type=Path, help="a result of accuracy.py whose plan has three rounds")
    parser.add_argument("input_dir", type=Path, help="the data set's unpacked archive")
    parser.add_argument("work_dir", type=Path, help="where the runs go")
    parser.add_argument("--output_dir", type=Path, default=Path("results/ablation"))
    options = parser.parse_args()
    fit, output = json.loads(options.fit.read_text()), options.output_dir / options.fit.name
    corpus = prepare(fit, options.input_dir, options.work_dir)
    rows = json.loads(output.read_text()) if output.exists() else {}
    output.parent.mkdir(parents=True, exist_ok=True)
    for name, title, chosen in ladder(fit["plan"]["rounds"], options.work_dir):
        run = RunFolder(options.work_dir / name)
        flags = chosen | {"data_dir": str(corpus.folder), "train_dir": str(run.path)}
        (pretrain_lm if flags.pop(PRETRAINS, False) else train_classifier)(flags)
        if title and title not in rows:
            rows[title] = tested(run, corpus) | {"machine": machine(set())}
            output.write_text(json.dumps(rows, indent=1) + "\n")
    lines = [
        [title, f"{row['step']:,}", f"{row.get('lstm_error_percent', row['error_percent']):.2f}"]
        + [f"{row['error_percent']:.2f}"] * ("lstm_error_percent" in row)
        for title, row in rows.items()
    ]
    print(table(["model", "step", "test error %", "with n-grams"], lines))


if __name__ == "__main__":
    main()
