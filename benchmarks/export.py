"""Writes a job's step as StableHLO, with its inputs and TensorFlow's results, for run_exported.py.

A program takes a call's inputs, then the state. It returns its results, then the state that it changed.
Weights are left out, as the runner can draw the same ones.
"""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import with_advtext
from workload import Job

from advtext.training.distribution import Devices
from advtext.training.scoring import Scorer
from advtext.training.step import as_tensors, compiled

_CHECKED_CALLS = 2  # The second one sees the first one's update.


def export(job: Job, folder: Path) -> None:
    import tensorflow as tf  # After with_advtext has set it up.

    task, step = with_advtext.build(job, Devices(tf.distribute.get_strategy(), 1))
    variables = step.optimizer.variables() | {"shares": task.model.encoder.embedding.shares.value}
    names = {id(variable.handle): name for name, variable in variables.items()}
    calls: list[Any]
    if job.kind == "inference":
        scorer = Scorer(task.model, job.batch_size)
        function, moments = scorer.forward, scorer.moments()
        calls = [(lanes, moments) for _, lanes in scorer.batches(with_advtext.documents_of(job))]
    else:
        function = compiled(step.on_replica)
        calls = [(step.inputs(number), np.int32(number)) for number in range(job.steps + 1)]

    folder.mkdir(parents=True, exist_ok=True)
    programs: dict[str, dict[str, Any]] = {}
    records, arrays = [], {}
    for number, call in enumerate(as_tensors(calls)):
        inputs = [each.numpy() for each in tf.nest.flatten(call) if each is not None]
        arrays |= {f"{number}/{place}": each for place, each in enumerate(inputs)}
        shapes = str([each.shape for each in inputs])
        if shapes not in programs:
            text = function.experimental_get_compiler_ir(*call)(stage="stablehlo")
            (folder / f"{number}.mlir").write_text(text)
            state = [names[id(each)] for each in function.get_concrete_function(*call).captured_inputs]
            aliases = re.findall(r"parameter_number = (\d+) : i64}, output_index", text)
            changed = [state[int(place) - len(inputs)] for place in aliases]
            programs[shapes] = {"file": f"{number}.mlir", "state": state, "changed": changed}
        records.append({**programs[shapes], "inputs": len(inputs)})
        if number < _CHECKED_CALLS:
            records[-1]["results"] = [each.numpy().tolist() for each in tf.nest.flatten(function(*call))]
    job.save(folder / "job.json")
    (folder / "calls.json").write_text(json.dumps(records))
    np.savez_compressed(folder / "inputs.npz", allow_pickle=False, **arrays)
