"""For each algorithm, the job as a script that calls its library once, on a sample of our size.

    python -m benchmarks.library_scripts NAME K FOLDER

It reads input.parquet, takes logs, scales, fits, labels every row, profiles and writes Parquet.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd


def scaled(frame, rows):
    """Every row, and a sample without outliers."""
    x = frame.to_numpy(np.float32)
    skewed = (frame[:100_000].skew() > 1).to_numpy()
    x[:, skewed] = np.log1p(x[:, skewed])
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    sample = x[np.random.default_rng(0).choice(len(x), min(rows, len(x)), replace=False)]
    return x, sample[(np.abs(sample) < 4).all(axis=1)]


def by_nearest_row(model, frame, rows):
    """These models cannot label new rows, so each row follows the nearest sampled one."""
    from sklearn.metrics import pairwise_distances_argmin

    x, sample = scaled(frame, rows)
    return model.fit_predict(sample)[pairwise_distances_argmin(x, sample)]


def minibatch(frame, k):
    from sklearn.cluster import MiniBatchKMeans

    x, sample = scaled(frame, 100_000)
    return MiniBatchKMeans(k, batch_size=4096, random_state=0).fit(sample).predict(x)


def gmm(frame, k):
    from sklearn.mixture import GaussianMixture

    x, sample = scaled(frame, 10_000)
    odds = GaussianMixture(k, reg_covar=1e-3, random_state=0).fit(sample).predict_proba(x)
    return odds.argmax(axis=1)


def kmedoids(frame, k):
    from kmedoids import KMedoids

    x, sample = scaled(frame, 2_500)
    return KMedoids(k, metric="euclidean", random_state=0).fit(sample).predict(x)


def kmodes(frame, k):
    from kmodes.kmodes import KModes

    codes = np.column_stack([pd.factorize(frame[column])[0] for column in frame])
    return KModes(k, n_init=1, random_state=0).fit(codes[:10_000]).predict(codes)


def dbscan(frame, k):
    from sklearn.cluster import DBSCAN

    return by_nearest_row(DBSCAN(1.5, min_samples=10), frame, 3_000)


def hdbscan(frame, k):
    from sklearn.cluster import HDBSCAN

    return by_nearest_row(HDBSCAN(90, min_samples=8, copy=True), frame, 3_000)


def spectral(frame, k):
    from sklearn.cluster import SpectralClustering

    model = SpectralClustering(k, affinity="nearest_neighbors", n_neighbors=20, random_state=0)
    return by_nearest_row(model, frame, 2_000)


def rfm(frame, k):
    columns = ["days_since_last_order", "orders_last_90d", "total_spend_90d"]
    return (frame[columns] > frame[columns][:100_000].median()).to_numpy() @ [4, 2, 1]


SCRIPTS = {
    f.__name__: f for f in (minibatch, gmm, kmedoids, kmodes, dbscan, hdbscan, spectral, rfm)
}


def main(name, k, folder):
    frame = pd.read_parquet(Path(folder) / "input.parquet")
    ids = frame.pop("id")
    labels = SCRIPTS[name](frame, int(k))
    frame.groupby(labels).mean(numeric_only=True).to_parquet(Path(folder) / "profiles.parquet")
    pd.DataFrame({"id": ids, "segment": labels}).to_parquet(Path(folder) / "segments.parquet")


if __name__ == "__main__":
    main(*sys.argv[1:])
