"""Draw the pictures of the docs: python -m benchmarks.pictures [algorithms | report]"""

import shutil
import subprocess
import sys
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow.parquet as pq

from benchmarks import shapes
from segmill.job import ModelSettings
from segmill.model.algorithms.interface import NOISE, Training
from segmill.model.algorithms.registry import algorithm
from segmill.sources.demo import shop_orders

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


def algorithms():
    import matplotlib.pyplot as plt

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


def segmill(folder, *arguments):
    subprocess.run([sys.executable, "-m", "segmill", *arguments], cwd=folder, check=True)


def screenshot(folder, name, first, last):
    """The current report, from the top of one element to the bottom of another."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page = browser.new_page(viewport={"width": 1160, "height": 800})
        page.goto(Path(folder, "segments/current/report.html").as_uri())
        top, end = (page.locator(each).first.bounding_box() for each in (first, last))
        height = end["y"] + end["height"] - top["y"] + 32
        clip = {"x": 0, "y": top["y"] - 20, "width": 1160, "height": height}
        page.screenshot(path=IMAGES / name, clip=clip, full_page=True)


def report():
    with TemporaryDirectory() as folder:
        pq.write_table(shop_orders(date(2026, 3, 31)), Path(folder, "shop.parquet"))
        segmill(folder, "init", "shop.parquet")
        segmill(folder, "backfill", "--from", "2025-11-04", "--to", "2026-03-31", "--every", "week")
        screenshot(folder, "report.png", "header", ".period")


if __name__ == "__main__":
    for wanted in sys.argv[1:] or ["algorithms", "report"]:
        {"algorithms": algorithms, "report": report}[wanted]()
