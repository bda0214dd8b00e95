"""Times advtext beside stock Keras and PyTorch on the same corpus, and prints a table of ratios.

Every measurement runs in a process of its own, one after the other.
"""

import argparse
import importlib.metadata
import json
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jobs import SIZES, make_job, necessary_operations, sizes_of
from workload import AWD, KINDS, in_new_process

from advtext.data.corpus import Corpus
from advtext.data.stages import gen_data, gen_vocab
from advtext.errors import UserError
from advtext.training.runtime import cores, processor

CONTENDERS = ("advtext/float32", "torch/grouped", "torch/padded", "keras/xla", "keras/plain")
# The closest pair, for which a machine's noise matters most. Their two timings are averaged.
_TIMED_TWICE = ("advtext/float32", "torch/grouped")
_PRODUCT_SIZE = 4096


def time_products(libraries: set[str]) -> dict[str, Any]:
    names = sorted({"advtext", "torch"} & libraries)
    return {name: in_new_process(f"with_{name}", "time_product", _PRODUCT_SIZE) for name in names}


def time_rows(corpus: Corpus, sizes: list[str], kinds: list[str], contenders: list[str]) -> Iterator[Any]:
    for size, kind in ((size, kind) for size in sizes for kind in kinds):
        job = make_job(corpus, kind, **sizes_of(size, kind))
        row: dict[str, Any] = {"size": size, "step": kind}
        if kind == "vat":
            row["operations_per_document"] = necessary_operations(job)
        twice = [name for name in _TIMED_TWICE if name in contenders]
        for contender in [*(twice if kind == AWD else contenders), *twice]:
            library, _, variant = contender.partition("/")
            row.setdefault(contender, []).append(in_new_process(f"with_{library}", "time_job", job, variant))
            print(size, kind, contender, row[contender][-1], file=sys.stderr, flush=True)
        yield row


def _speed(timings: list[dict[str, float]]) -> float:
    return statistics.harmonic_mean(each["documents_per_second"] for each in timings)


def table(results: dict[str, Any]) -> str:
    lines = [
        "| size | step | documents/s | peak GB | Keras, padded | PyTorch, padded | PyTorch, grouped |",
        "|---|---|--:|--:|--:|--:|--:|",
    ]
    rate = max(each["gflops"] for each in results["matrix_product"].values())
    notes = [f"Matrix product: {rate:.0f} GFLOP/s."]
    speeds = {(row["size"], row["step"]): _speed(row[CONTENDERS[0]]) for row in results["rows"]}
    for row in results["rows"]:
        size, ours = row["size"], speeds[row["size"], row["step"]]
        cells = [
            size,
            row["step"],
            f"{ours:,.1f}",
            f"{max(each['peak_gb'] for each in row[CONTENDERS[0]]):.1f}",
        ]
        for peer in ("keras/", "torch/padded", "torch/grouped"):
            theirs = [_speed(each) for name, each in row.items() if name.startswith(peer)]
            cells.append(f"{ours / max(theirs):.2f}x" if any(theirs) else "not run")
        lines.append(f"| {' | '.join(cells)} |")
        if row["step"] == "vat":
            share = ours * row["operations_per_document"] / (rate * 1e9)
            notes.append(f"VAT at {size} size runs at {share:.0%} of that rate.")
        if row["step"] == "at" and (size, "plain") in speeds:
            notes.append(f"AT at {size} size costs {speeds[size, 'plain'] / ours:.2f} plain steps.")
    return "\n".join([*lines, "", *notes])


def machine(libraries: set[str]) -> dict[str, Any]:
    versions = {
        name: importlib.metadata.version(name) for name in sorted(libraries | {"tensorflow", "keras"})
    }
    return {"processor": processor(), "cores": cores(), **versions}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_dir", type=Path, help="from gen_data, two classes. Default: cased IMDB")
    parser.add_argument("--imdb_input_dir", default="", help="an aclImdb folder. Default: download it")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--steps", nargs="+", choices=[*KINDS, AWD], default=[*KINDS, AWD])
    parser.add_argument("--peers", nargs="*", choices=CONTENDERS[1:], default=CONTENDERS[1:])
    parser.add_argument("--output", type=Path, help="write the measurements to this JSON file")
    parser.add_argument("--export", type=Path, help="time nothing; write the steps here, for run_exported.py")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not options.data_dir:
            gen_vocab({"imdb_input_dir": options.imdb_input_dir, "lowercase": False, "output_dir": scratch})
            gen_data({"output_dir": scratch})
        corpus = Corpus(options.data_dir or Path(scratch))
        if options.export:
            for size, kind in ((size, kind) for size in options.sizes for kind in options.steps):
                job = make_job(corpus, kind, **sizes_of(size, kind))
                in_new_process("export", "export", job, options.export / f"{size}-{kind}")
            return
        contenders = [CONTENDERS[0], *options.peers]
        libraries, rows = {name.partition("/")[0] for name in contenders}, []
        results = {"machine": machine(libraries), "matrix_product": time_products(libraries), "rows": rows}
        for row in time_rows(corpus, options.sizes, options.steps, contenders):
            rows.append(row)
            if options.output:  # After each row, so that an interruption loses only one.
                options.output.write_text(json.dumps(results, indent=1) + "\n")
    print(table(results))


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(f"Error: {error}")
