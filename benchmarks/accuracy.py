"""Test error against time: `advtext fit` beside fastText and linear models.

All read the same CSV files and validate on the same rows. Each result is a JSON file, and one that exists
is not run again. accuracy_report.py makes the table and the plot.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from linear_peers import PEERS
from run import machine
from tasks import READERS, write_files


def with_fit(files: dict[str, Path], folder: Path, minutes: float, seed: int) -> dict[str, Any]:
    flags = {**files, "output_dir": folder, "minutes": minutes, "seed": seed}
    command = [sys.executable, "-m", "advtext.cli", "fit"]
    subprocess.run(command + [f"--{name}={value}" for name, value in flags.items()], check=True)
    metrics, plan = (json.loads((folder / f"{name}.json").read_text()) for name in ("metrics", "plan"))
    return metrics | {"budget": plan["minutes"], "plan": plan}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=READERS)
    parser.add_argument("input_dir", type=Path, help="the data set's unpacked archive")
    parser.add_argument("--labels", type=int, help="keep this many labels. The other rows become unlabelled")
    parser.add_argument("--minutes", type=float, nargs="*", default=[0], help="budgets. 0 lets fit choose")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="they also choose the labels kept")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=["naive_bayes", "fasttext"])
    parser.add_argument("--output_dir", type=Path, default=Path("results/fit"))
    options = parser.parse_args()
    options.output_dir.mkdir(parents=True, exist_ok=True)
    methods = [(name, 0) for name in options.peers] + [("fit", minutes) for minutes in options.minutes]
    for seed in options.seeds:
        with tempfile.TemporaryDirectory() as scratch:
            files, labels = write_files(
                options.dataset, options.input_dir, Path(scratch), options.labels, seed
            )
            for method, minutes in methods:
                name = f"{options.dataset}-{labels}-{method}{f'{minutes:g}' if minutes else ''}-seed{seed}"
                if (path := options.output_dir / f"{name}.json").exists():
                    continue
                started = time.monotonic()
                if method in PEERS:
                    result = PEERS[method](files, seed)
                else:
                    result = with_fit(files, Path(scratch, name), minutes, seed)
                record = {"dataset": options.dataset, "labels": labels, "method": method, "seed": seed}
                record |= {"seconds": time.monotonic() - started, **result}
                record["machine"] = machine({"fasttext", "gensim", "scikit-learn"})
                path.write_text(json.dumps(record, indent=1) + "\n")
                print(f"{name}: {record['error_percent']:.2f}% in {record['seconds']:.0f} s", flush=True)


if __name__ == "__main__":
    main()
