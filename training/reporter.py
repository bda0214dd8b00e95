"""Progress for people and for TensorBoard."""

import collections
import datetime
import functools
import time
from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf

from advtext.training.scoring import describe

_SECONDS_BETWEEN_LINES = 15.0


class Reporter:
    def __init__(self, folder: Path, last_step: int, deadline: float, rows: int) -> None:
        self._folder = folder
        self._last_step, self._deadline, self._rows = last_step, deadline, rows
        self._sums: collections.defaultdict[str, float] = collections.defaultdict(float)
        self._count = 0
        self._line_time = 0.0
        self._first: tuple[int, float] | None = None

    def trained(self, step: int, losses: Mapping[str, float]) -> None:
        """Now and then, prints the means since the last line."""
        for name, value in losses.items():
            self._sums[name] += value
        self._count += 1
        now = time.monotonic()
        if self._first and now - self._line_time < _SECONDS_BETWEEN_LINES and step < self._last_step:
            return
        means = {name: total / self._count for name, total in sorted(self._sums.items())}
        parts = [f"{name} {value:.4f}" for name, value in means.items() if name != "gradient_norm"]
        if self._first:  # The first step compiles, so the clock starts after it.
            rate = (step - self._first[0]) / (now - self._first[1])
            seconds = min((self._last_step - step) / rate, max(self._deadline - now, 0))
            left = datetime.timedelta(seconds=round(seconds))
            parts += [f"{rate * self._rows:,.0f} documents/s", f"{left} left"]
        print(f"step {step:,}/{self._last_step:,}  " + "  ".join(parts), flush=True)
        write_summaries(self._folder, "train", means, step)
        self._first = self._first or (step, now)
        self._sums.clear()
        self._count, self._line_time = 0, now

    def validated(self, step: int, metrics: dict[str, float]) -> None:
        print(f"step {step:,}/{self._last_step:,}  validation {describe(metrics)}", flush=True)
        write_summaries(self._folder, "valid", metrics, step)


def write_summaries(folder: Path, group: str, values: Mapping[str, float], step: int) -> None:
    writer = _writer(folder.resolve())
    with writer.as_default(step):
        for name, value in values.items():
            tf.summary.scalar(f"{group}/{name}", value)
    writer.flush()


@functools.lru_cache(maxsize=1)
def _writer(folder: Path) -> tf.summary.SummaryWriter:
    return tf.summary.create_file_writer(str(folder / "summaries"))
