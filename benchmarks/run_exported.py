"""Checks and times the steps that `run.py --export` wrote, through JAX and beside PyTorch.

It needs neither TensorFlow nor advtext, and uses a GPU if JAX finds one.
"""

import argparse
import importlib.metadata
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from workload import AWD, Job, in_new_process, measure

_TOLERANCE = 1e-3
_PEERS = ("padded", "grouped", "tf32")


class Exported:
    def __init__(self, folder: Path) -> None:
        import jax
        from jax.extend import backend

        jax.config.update("jax_enable_x64", True)
        self.job = Job.load(folder / "job.json")
        self.calls = json.loads((folder / "calls.json").read_text())
        self.device, self._put = jax.devices()[0], jax.device_put
        options = backend.get_compile_options(num_replicas=1, num_partitions=1)
        self._programs = {
            name: backend.get_backend().compile_and_load((folder / name).read_text(), [self.device], options)
            for name in {call["file"] for call in self.calls}
        }
        self._inputs = dict(np.load(folder / "inputs.npz"))
        state = {"shares": np.float32([np.array(self.job.counts) / sum(self.job.counts)])}
        for name, value in self.job.initial_weights().items():
            state |= {f"{group}/{name}": value for group in ("weights", "averages")}
            state |= {f"{group}/{name}": 0 * value for group in ("adam_means", "adam_squares")}
        # Copies, because a step overwrites its state in place.
        self._state = {name: jax.numpy.array(value) for name, value in state.items()}

    def __call__(self, number: int) -> list[Any]:
        call = self.calls[number]
        inputs = self._put([self._inputs[f"{number}/{place}"] for place in range(call["inputs"])])
        outputs = self._programs[call["file"]].execute(inputs + [self._state[name] for name in call["state"]])
        results = len(outputs) - len(call["changed"])
        self._state |= zip(call["changed"], outputs[results:], strict=True)
        return [np.asarray(each) for each in outputs[:results]]

    def deviation(self) -> float:
        """The largest relative difference from TensorFlow's results. Ask before any other call."""
        return max(
            float(np.abs(ours - theirs).max() / np.abs(theirs).max())
            for number, call in enumerate(self.calls)
            if "results" in call
            for ours, theirs in zip(self(number), call["results"], strict=True)
        )


def time_folder(folder: Path) -> dict[str, Any]:
    step = Exported(folder)
    if not (deviation := step.deviation()) < _TOLERANCE:
        raise ValueError(f"{folder} differs from TensorFlow by {deviation:.1e}.")
    calls, on_gpu = len(step.calls), step.device.platform != "cpu"
    timing = measure(lambda number: step(number % calls), calls, step.job.batch_size, calls, on_gpu)
    return {
        "advtext": timing["documents_per_second"],
        "deviation": deviation,
        "device": step.device.device_kind,
    }


def time_row(folder: Path) -> dict[str, Any]:
    """Speeds are in documents a second."""
    row = {"step": folder.name, **in_new_process("run_exported", "time_folder", folder)}
    job, device = Job.load(folder / "job.json"), "cpu" if row["device"] == "cpu" else "cuda"
    for peer in _PEERS[1:] if job.kind == AWD else _PEERS:
        row[peer] = in_new_process("with_torch", "time_job", job, peer, device)["documents_per_second"]
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--output", type=Path, help="write the measurements to this JSON file")
    options = parser.parse_args()
    folders = sorted(path.parent for path in options.folder.glob("*/calls.json"))
    if not folders:
        parser.error("The folder holds nothing that `run.py --export` wrote.")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    print("| step | deviation | documents/s | PyTorch, padded | PyTorch, grouped | grouped, TF32 |")
    print("|---|--:|--:|--:|--:|--:|")
    results: dict[str, Any] = {name: importlib.metadata.version(name) for name in ("jax", "torch")}
    results |= {"xla_flags": os.environ.get("XLA_FLAGS", ""), "rows": []}
    for row in map(time_row, folders):
        ratios = " | ".join(
            f"{row['advtext'] / row[peer]:.2f}x" if peer in row else "not run" for peer in _PEERS
        )
        print(f"| {row['step']} | {row['deviation']:.0e} | {row['advtext']:,.0f} | {ratios} |", flush=True)
        results["rows"].append(row)
        if options.output:
            options.output.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
