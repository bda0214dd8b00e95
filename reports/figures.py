"""Plots. Matplotlib is slow to import, so import this where it is needed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from advtext.files import replacing


def _panels(count: int) -> tuple[Figure, Any]:
    figure = Figure((4 * count, 3.6), layout="constrained")
    return figure, figure.subplots(1, count, squeeze=False)[0]


def _save(figure: Figure, path: Path) -> None:
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=100)


def learning_curves(curves: Mapping[str, list[dict[str, float]]], path: Path) -> None:
    titles = {
        "loss": "negative log likelihood",
        "adversarial_loss": "adversarial loss",
        "virtual_adversarial_loss": "virtual adversarial loss",
    }
    figure, panels = _panels(len(titles))
    for axes, (name, title) in zip(panels, titles.items(), strict=True):
        for (method, curve), marker in zip(curves.items(), "os^", strict=False):
            axes.plot(
                *([point[key] for point in curve] for key in ("step", name)),
                marker=marker,
                ms=4,
                label=method,
            )
        axes.set(title=title, xlabel="step", ylim=(0, 1.1 * axes.get_ylim()[1]))
    panels[0].legend()
    _save(figure, path)


def error_against_labels(curves: Mapping[str, Mapping[int, float]], path: Path) -> None:
    figure, (axes,) = _panels(1)
    for (method, curve), marker in zip(curves.items(), "os^d", strict=True):
        axes.plot(list(curve), list(curve.values()), marker=marker, ms=4, label=method)
    axes.set(xscale="log", xlabel="labels", ylabel="test error, %", ylim=(0, None))
    axes.legend()
    _save(figure, path)


def evaluation(metrics: Mapping[str, Any], path: Path) -> None:
    """Classes appear by their numbers in the report, as no one font has every script."""
    figure, (confusion, calibration, *robustness) = _panels(2 + ("robustness" in metrics))
    counts = np.array(metrics["confusion"])
    shares, classes = counts / np.maximum(counts.sum(1, keepdims=True), 1), len(counts)
    image = confusion.imshow(
        shares, cmap="Blues", vmin=0, vmax=1, extent=(0.5, classes + 0.5, classes + 0.5, 0.5)
    )
    confusion.locator_params(integer=True, nbins=14)
    confusion.set(title="confusion", xlabel="predicted class", ylabel="true class")
    figure.colorbar(image, label="share of the true class", shrink=0.8)

    bins = metrics["calibration"]
    calibration.plot([0, 1], [0, 1], color="grey", linestyle=":")
    calibration.plot([each["confidence"] for each in bins], [each["accuracy"] for each in bins], marker="o")
    calibration.set(title="calibration", xlabel="predicted probability", ylabel="share correct")

    for axes in robustness:
        for kind, marker in (("adversarial", "o"), ("random", "s")):
            axes.plot(
                metrics["robustness"]["epsilons"], metrics["robustness"][kind], marker=marker, label=kind
            )
        axes.set(title="the LSTM under perturbation", xlabel="epsilon", ylabel="error, %", ylim=(0, None))
        axes.legend()
    _save(figure, path)
