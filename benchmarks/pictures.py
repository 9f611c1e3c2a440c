"""Draw the pictures of docs/algorithms.md: python -m benchmarks.pictures"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from benchmarks import shapes
from segmill.job import ModelSettings
from segmill.model.algorithms.interface import NOISE, Training
from segmill.model.algorithms.registry import algorithm

IMAGES = Path(__file__).parents[1] / "docs" / "images"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = np.array(["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"])


def draw(axis, x, title, name, **settings):
    method, settings = algorithm(name), ModelSettings(**settings)
    training = Training(np.ascontiguousarray(x, np.float32))
    labels = (
        method.fit(training, settings, method.sweep(training, settings)).assign(training.x).labels
    )
    colours = np.where(labels == NOISE, "#999999", COLOURS[labels])
    axis.scatter(x[:, 0], x[:, 1], c=colours, s=3, linewidths=0)
    axis.set(xticks=[], yticks=[], frame_on=False)
    axis.set_title(title, fontsize=10)
    return labels


def main():
    IMAGES.mkdir(exist_ok=True)
    cases = [
        (shapes.blobs, 4, "kmedoids"),
        (shapes.stretched, 3, "gmm"),
        (shapes.rings, 2, "dbscan"),
        (shapes.crescents, 2, "spectral"),
    ]
    figure, axes = plt.subplots(2, len(cases), figsize=(8, 4), layout="constrained")
    for (shape, k, remedy), column in zip(cases, axes.T, strict=True):
        x = shape()[0]
        for axis, name in zip(column, ("kmeans", remedy), strict=True):
            draw(axis, (x - x.mean(axis=0)) / x.std(axis=0), name, name, k=k)
    figure.savefig(IMAGES / "algorithms.png", dpi=100)

    rng = np.random.default_rng(0)
    town = rng.normal(size=(3000, 3)) * rng.choice([1.5, 5], (3000, 1)) * [1, 1, 0]
    figure, axes = plt.subplots(1, 2, figsize=(6, 3), layout="constrained")
    for axis, balance in zip(axes, (False, True), strict=True):
        loads = np.bincount(draw(axis, town, "", "zones", k=6, balance=balance))
        axis.set_title(
            f"balance = {str(balance).lower()}: {loads.min()} to {loads.max():,} a zone",
            fontsize=10,
        )
    figure.savefig(IMAGES / "zones.png", dpi=100)


if __name__ == "__main__":
    main()
