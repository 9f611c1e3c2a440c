"""The algorithms other than k-means, through `segmill run`. Prints Markdown tables.

python -m benchmarks.algorithms quality     planted groups found, beside k-means
python -m benchmarks.algorithms zones       what balance costs in New Delhi
python -m benchmarks.algorithms speed [N]   the whole job, beside benchmarks/library_scripts.py
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from benchmarks import library_scripts, make_inputs, shapes
from benchmarks.harness import HERE, from_empty, heading, measure, row

PUBLIC = Path(__file__).parents[2] / "shared" / "data"
BY_GAPS = ("dbscan", "hdbscan", "spectral")
REPEATS = 3


def run(folder: Path, source: dict, **sections: dict) -> float:
    """The seconds of a first night on `folder`'s input.parquet."""
    sections["source"] = {"path": "input.parquet", "id": "id", **source}
    lines = [
        f"{section}.{key} = {json.dumps(value)}"
        for section, settings in sections.items()
        for key, value in settings.items()
    ]
    (folder / "segmill.toml").write_text("\n".join(lines))
    return from_empty(folder).seconds


def assignments(folder: Path, frame: pd.DataFrame, source: dict, **sections: dict) -> pd.DataFrame:
    """The published table, in the frame's order."""
    frame.assign(id=range(len(frame))).to_parquet(folder / "input.parquet")
    run(folder, source, **sections)
    published = pd.read_parquet(folder / "segments" / "current" / "assignments.parquet")
    return published.sort_values("entity_id")


def public(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    frame = pd.read_parquet(PUBLIC / "benchmarks" / f"{name}.parquet")
    return frame.drop(columns=["id", "label"]), pd.factorize(frame.label)[0]


def quality(folder: Path) -> None:
    untouched = {"transform": "none", "outliers": "none"}
    cases = [
        ("rings", shapes.rings(), BY_GAPS, {}),
        ("crescents", shapes.crescents(), BY_GAPS, {}),
        ("crescents, 40,000", shapes.crescents(40_000), BY_GAPS, {}),
        ("stretched blobs", shapes.stretched(), ("gmm",), {}),
        *((name, public(name), BY_GAPS, {}) for name in ("chainlink", "lsun", "target")),
        ("soybean_small", public("soybean_small"), ("kmodes",), {}),
        ("engytime", public("engytime"), ("gmm",), {}),
        ("two blobs, ten far points", shapes.blobs_and_strays(), ("kmedoids",), untouched),
    ]
    heading("Data", "k", "k-means' adjusted Rand index", "The remedies'")
    for name, (x, planted), remedies, features in cases:
        frame = x if isinstance(x, pd.DataFrame) else pd.DataFrame(x, columns=["x1", "x2"])
        k, scores = int(planted.max()) + 1, []
        for algorithm in ("kmeans", *remedies):
            model = {"algorithm": algorithm, "k": k}
            table = assignments(folder, frame, {}, model=model, features=features)
            labels = table.segment_id.fillna(-1)
            scores.append(f"{adjusted_rand_score(planted, labels):.3f}")
        row(name, k, scores[0], ", ".join(map(" ".join, zip(remedies, scores[1:], strict=True))))


def zones(folder: Path) -> None:
    everywhere = pd.read_csv(PUBLIC / "locations" / "zomato.csv", encoding="latin-1")
    places = everywhere[["Latitude", "Longitude", "Votes"]]
    source = {"latitude": "Latitude", "longitude": "Longitude"}
    unplaced = assignments(folder, places, source).segment_id.isna().sum()
    print(f"{unplaced} rows of the file get no zone.\n")
    delhi = places[everywhere.City == "New Delhi"]
    # One of the city's rows has coordinates far outside it.
    inside = delhi[delhi.Latitude.between(28, 29) & delhi.Longitude.between(76.5, 77.5)]
    heading("Rows", "Load", "Balanced", "Loads against their mean", "Mean distance, km")
    for frame in (delhi, inside):
        for weight in ({}, {"weight": "Votes"}):
            for balance in (False, True):
                model = {"k": 10, "balance": balance}
                table = assignments(folder, frame, source | weight, model=model)
                table["load"] = frame.Votes.to_numpy() if weight else 1
                table = table.dropna(subset="segment_id")
                loads = table.groupby("segment_id").load.sum()
                row(
                    f"{len(table):,}",
                    weight.get("weight", "count"),
                    "yes" if balance else "no",
                    f"{loads.min() / loads.mean():.1%} to {loads.max() / loads.mean():.1%}",
                    f"{np.average(table.distance, weights=table.load):.2f}",
                )


def speed(folder: Path, size: str = "1000000", *names: str) -> None:
    customers = make_inputs.customers(np.random.default_rng(0), 0, int(size)).to_pandas()
    customers = customers.drop(columns="planted").rename(columns={"customer_id": "id"})
    # The kmodes package scores rows in a Python loop, so it gets fewer of them.
    codes = shapes.categories(min(int(size), 100_000))[0]
    answers = pd.DataFrame(np.array(list("abcd"))[codes]).add_prefix("q").reset_index(names="id")
    heading("Algorithm", "Rows", "segmill, s", "Script, s")
    for name in names or library_scripts.SCRIPTS:
        frame, k = (answers, 3) if name == "kmodes" else (customers, 8 if name == "rfm" else 5)
        frame.to_parquet(folder / "input.parquet", row_group_size=250_000)
        script = sys.executable, HERE / "library_scripts.py", name, k, folder
        times = [
            (run(folder, {}, model={"algorithm": name, "k": k}), measure(script, folder).seconds)
            for _ in range(REPEATS)
        ]
        row(name, f"{len(frame):,}", *(f"{least:.2f}" for least in np.min(times, axis=0)))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        parts = {"quality": quality, "zones": zones, "speed": speed}
        parts[sys.argv[1]](Path(scratch), *sys.argv[2:])
