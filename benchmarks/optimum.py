"""How near k-means comes to the lowest known error on public benchmark sets.

python benchmarks/optimum.py [FOLDER]

The sets are from Fränti and Sieranoja's clustering basic benchmark, one Parquet file each.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from segmill.job import ModelSettings
from segmill.model.algorithms.interface import Training
from segmill.model.algorithms.kmeans import algorithm

FOLDER = Path(__file__).parents[2] / "shared" / "data" / "benchmarks"
SEEDS = 5
# Each set's k, and the least sum of squares that scikit-learn 1.9.1 or bkmeans 1.3 found.
LOWEST = {
    "s1": (15, 8.917616e12),
    "s3": (15, 1.688978e13),
    "a1": (20, 1.214626e10),
    "a3": (50, 2.893845e10),
    "unbalance": (8, 2.144921e11),
    "birch1": (100, 9.277350e13),
}


def excess(folder: Path, name: str, seed: int) -> float:
    """The share by which a sweep and a fit end above the lowest known error."""
    k, lowest = LOWEST[name]
    table = pq.read_table(folder / f"{name}.parquet")
    raw = np.column_stack([table["x1"], table["x2"]])
    centred = raw - raw.mean(axis=0)
    training, settings = Training(centred.astype(np.float32)), ModelSettings(k=(k, k), seed=seed)
    model = algorithm.fit(training, settings, algorithm.sweep(training, settings))
    nearest = model.centres[model.assign(training.x).labels]
    return float(np.square(centred - nearest).sum() / lowest - 1)


def main(folder: Path) -> None:
    excess(folder, "s1", seed=0)  # loads the compiled code
    print(f"| Set | k | Above the lowest, mean of {SEEDS} seeds | Worst seed | Time |")
    print("|---" * 5 + "|")
    for name, (k, _) in LOWEST.items():
        began = time.perf_counter()
        shares = [excess(folder, name, seed) for seed in range(SEEDS)]
        seconds = (time.perf_counter() - began) / SEEDS
        print(f"| {name} | {k} | {np.mean(shares):+.3%} | {max(shares):+.3%} | {seconds:.2f} s |")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else FOLDER)
