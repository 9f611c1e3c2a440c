"""How many customers change segment from night to night, beside plain scikit-learn.

python -m benchmarks.identity ONLINE_RETAIL.parquet
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler

import segmill
from benchmarks.harness import from_empty, heading, orders_job, row, workbench

SOURCE = {"id": "CustomerID", "time": "InvoiceDate", "order": "InvoiceNo"}
SOURCE |= {"amount": "Quantity * UnitPrice"}
LAST = "2011-12-09"


def plain_nights(features: pd.DataFrame, k: int) -> pd.Series:
    """The same features, logged and scaled, and fitted afresh each night with one seed."""
    moved, before = [], None
    for _, night in features.groupby("as_of"):
        x = night.set_index("entity_id")[["recency_days", "orders", "spend", "avg_order_value"]]
        x = x.astype(float).fillna(x.median())
        x.iloc[:, 1:] = np.log1p(x.iloc[:, 1:].clip(lower=0))
        fitted = KMeans(k, n_init=10, random_state=0).fit(StandardScaler().fit_transform(x))
        labels = pd.Series(fitted.labels_, x.index)
        if before is not None:
            moved.append((labels[before.index] != before).mean())
        before = labels
    return pd.Series(moved)


def main(file: str) -> None:
    heading("Run", "Nights", "Refits", "Moved a night, mean", "Worst night")
    with workbench() as folder:
        for label, refit, first in (
            ("segmill, defaults, the whole year", "auto", "2010-12-01"),
            ("segmill, defaults", "auto", "2011-11-10"),
            ('segmill, `refit = "always"`', "always", "2011-11-10"),
        ):
            defaults = {"use": None, "window_days": None}
            model = {"k": None, "refit": refit}
            orders_job(folder, Path(file).absolute(), source=SOURCE, features=defaults, model=model)
            from_empty(folder, "backfill", "--from", first, "--to", LAST)
            store = segmill.open_store(folder / "segments")
            runs = store.query("from runs")
            moved = runs.moved_share
            row(label, len(runs), runs.refit.sum() - 1, f"{moved.mean():.2%}", f"{moved.max():.2%}")
        moved = plain_nights(store.query("from features"), int(runs.k.iloc[0]))
        row("scikit-learn", len(runs), len(moved), f"{moved.mean():.2%}", f"{moved.max():.2%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
