"""Times prediction through each interface, with a model that fit's defaults train on the same data set."""

import argparse
import csv
import itertools
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from commands import report
from tasks import READERS, write_files

from advtext import api


def time_calls(name: str, predict: Callable[[list[str]], object], texts: list[str]) -> None:
    """After a first call, which compiles."""
    for count in (1, len(texts)):
        predict(texts[:count])
        started = time.perf_counter()
        predict(texts[:count])
        print(f"| {name}, {count:,} at a time | {time.perf_counter() - started:.3f} | | |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=READERS)
    parser.add_argument("input_dir", type=Path, help="the data set's unpacked archive")
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        files, _ = write_files(options.dataset, options.input_dir, scratch, None, 0)
        texts = [document.text for document in READERS[options.dataset](options.input_dir)]
        print("| command | seconds | seconds to the first step | peak GB |\n|---|--:|--:|--:|")
        report("`fit`", "fit", f"--train={files['train']}", f"--output_dir={scratch}/model")
        for count in options.rows:
            with (scratch / "in.csv").open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(zip(["text", *itertools.islice(itertools.cycle(texts), count)]))
            flags = [
                f"--model_dir={scratch}/model",
                f"--input={scratch}/in.csv",
                f"--output={scratch}/out.csv",
            ]
            report(f"`predict`, {count:,} rows", "predict", *flags)
        model, sample = api.load(scratch / "model"), list(itertools.islice(itertools.cycle(texts), 10_000))
        print(f"The LSTM's width is {model.scorer.model.settings.rnn_cell_size}.", file=sys.stderr)
        time_calls("`predict_proba`", model.predict_proba, sample)
        time_calls("`explain`", model.explain, sample)
        model.export(scratch / "saved")
        import tensorflow as tf

        time_calls("SavedModel", tf.saved_model.load(str(scratch / "saved")), sample)


if __name__ == "__main__":
    main()
