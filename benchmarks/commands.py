"""Times whole commands on IMDB, start-up included, and prints their peak memory."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from workload import gigabytes


def report(name: str, *arguments: str) -> None:
    started, first_step = time.perf_counter(), ""
    command = [sys.executable, "-m", "advtext.cli", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or ():
            if line.startswith("step 1/") and not first_step:
                first_step = f"{time.perf_counter() - started:.1f}"
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed.")
    seconds = time.perf_counter() - started
    print(f"| {name} | {seconds:.1f} | {first_step} | {gigabytes(usage):.2f} |", flush=True)


def repeat_reviews(source: Path, target: Path, copies: int) -> Path:
    for folder in source.resolve().glob("*/*/"):
        (links := target / folder.parent.name / folder.name).mkdir(parents=True)
        for review, copy in ((review, copy) for review in folder.glob("*.txt") for copy in range(copies)):
            (links / f"{review.stem}_{copy}.txt").symlink_to(review)
    return target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("imdb_input_dir", type=Path, help="an aclImdb folder")
    imdb = parser.parse_args().imdb_input_dir
    print("| command | seconds | seconds to the first step | peak GB |\n|---|--:|--:|--:|")
    report("`train_classifier --help`", "train_classifier", "--help")
    with tempfile.TemporaryDirectory() as scratch:
        for copies in (1, 10):
            source = imdb if copies == 1 else repeat_reviews(imdb, Path(scratch, "repeated"), copies)
            flags = [f"--imdb_input_dir={source}", "--lowercase=False", f"--output_dir={scratch}/{copies}"]
            for stage in ("gen_vocab", "gen_data"):
                report(f"`{stage}`" + (f", each review {copies} times" if copies > 1 else ""), stage, *flags)
        flags = [f"--data_dir={scratch}/1", "--max_steps=3", "--validation_examples=8"]
        report("`pretrain_lm`, batch 256, 3 steps", "pretrain_lm", *flags, f"--train_dir={scratch}/lm")
        flags += [f"--pretrained_model_dir={scratch}/lm", f"--train_dir={scratch}/vat"]
        report("`train_classifier`, VAT, 3 steps", "train_classifier", *flags, "--adv_training_method=vat")


if __name__ == "__main__":
    main()
