"""How accurate forecasts and default segments are, through `segmill.run` on a source cut short.

    python -m benchmarks.forecasts [--data FOLDER] [--seed N] [SHOP ...]

Each run sees the orders up to a cutoff, and is scored on the 90 days after it, over the customers
who had bought by then. Figures are means over up to five cutoffs. `--moves` instead runs 30 nights
in a row and reports the share of customers who change segment.
"""

import argparse
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import segmill
from tests.forecast import shops

ROOT = Path(__file__).parent.parent
HORIZON, NIGHTS = 90, 30
PUBLIC = ("retail", "cdnow", "superstore")
GENERATED = {
    "grocer": lambda seed: shops.grocer(2500, 730, seed),
    "subscriptions": lambda seed: shops.subscriptions(5000, 730, seed),
    "one-time": lambda seed: shops.one_time_buyers(20_000, 730, seed),
    "seasonal": lambda seed: shops.steady(3000, 1000, seed, peak=2),
}


def load(shop: str, data: Path, seed: int) -> pd.DataFrame:
    """One row per order, with customer_id, ordered_at and amount."""
    if shop in GENERATED:
        return GENERATED[shop](seed)
    if shop == "cdnow":
        lines = pd.read_parquet(data / "orders/cdnow.parquet")
    elif shop == "retail":
        lines = pd.read_parquet(data / "orders/online_retail.parquet")
        lines["amount"] = lines.Quantity * lines.UnitPrice
        keys = {"InvoiceNo": "order_id", "CustomerID": "customer_id", "InvoiceDate": "ordered_at"}
        lines = lines.rename(columns=keys)
    else:
        lines = pd.read_csv(data / "orders/superstore_comma_utf8bom_mdy.csv", parse_dates=[2])
        keys = {"Order ID": "order_id", "Customer ID": "customer_id", "Order Date": "ordered_at"}
        lines = lines.rename(columns=keys | {"Sales": "amount"})
    orders = lines.groupby(["customer_id", "order_id"], as_index=False)
    orders = orders.agg(ordered_at=("ordered_at", "min"), amount=("amount", "sum"))
    return orders.assign(ordered_at=orders.ordered_at.dt.normalize())


def job_over(orders: pd.DataFrame, folder: str) -> dict[str, object]:
    orders.to_parquet(path := Path(folder, "orders.parquet"))
    source = {"path": path, "id": "customer_id", "time": "ordered_at", "amount": "amount"}
    return {"source": source, "store": Path(folder, "segments")}


def explained(actual: pd.Series, predicted: pd.Series) -> float:
    return float(1 - ((actual - predicted) ** 2).mean() / actual.var(ddof=0))


def scores(orders: pd.DataFrame, cutoff: pd.Timestamp) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        run = segmill.run(job_over(orders[orders.ordered_at <= cutoff], folder), cutoff)
        query = "from features join assignments using (entity_id) where tenure_days >= 0"
        night = segmill.open_store(Path(folder, "segments")).query(query).set_index("entity_id")
    later = orders[orders.ordered_at.between(cutoff, cutoff + timedelta(HORIZON), "right")]
    spend = later.groupby("customer_id").amount.sum().reindex(night.index).fillna(0).clip(lower=0)
    bought = night.index.isin(later[later.amount > 0].customer_id)
    capped = spend.clip(upper=(cap := spend.quantile(0.99)))

    def by_groups(groups: object) -> float:
        """Each customer is predicted by the others in their group, so more groups gain nothing."""
        grouped = capped.groupby(groups)
        others = (grouped.transform("sum") - capped) / (grouped.transform("size") - 1)
        return explained(capped, others.where(np.isfinite(others), capped.mean()))

    fifths = [pd.qcut(night[c], 5, False, duplicates="drop") for c in ("spend", "recency_days")]
    fifths.append(np.ceil(5 * night.orders.rank(pct=True, method="min")))
    return {
        "R² of spend": explained(capped, night.expected_spend.clip(upper=cap)),
        "AUC": roc_auc_score(bought, night.purchase_probability),
        "Brier": float(((bought - night.purchase_probability) ** 2).mean()),
        "error of total": abs(night.expected_spend.sum() / spend.sum() - 1),
        "k": len(run.segments),
        "segments": by_groups(night.segment_id),
        "quintiles": by_groups(fifths[0]),
        "RFM grid": by_groups(fifths),
        "tells apart": run.forecast.is_informative,
    }


def cutoffs(orders: pd.DataFrame) -> Iterator[pd.Timestamp]:
    for back in 0, 45, 90, 180, 270:
        cutoff = orders.ordered_at.max() - timedelta(HORIZON + back)
        if (cutoff - orders.ordered_at.min()).days >= 178:
            yield cutoff


def moves(orders: pd.DataFrame) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        job = job_over(orders, folder)
        nights = pd.date_range(end=orders.ordered_at.max() - timedelta(HORIZON), periods=NIGHTS + 1)
        runs = [segmill.run(job, night) for night in nights][1:]
    moved = np.array([run.moved_share for run in runs])
    refits = sum(run.refit_reason is not None for run in runs)
    return {"mean moved": moved.mean(), "most moved": moved.max(), "refits": refits}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shops", nargs="*", default=[*PUBLIC, *GENERATED])
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--moves", action="store_true")
    arguments, rows = parser.parse_args(), {}
    for shop in arguments.shops:
        orders = load(shop, arguments.data, arguments.seed)
        found = [moves(orders)] if arguments.moves else [scores(orders, c) for c in cutoffs(orders)]
        rows[shop] = pd.DataFrame(found).mean()
    print(pd.DataFrame(rows).T.round(4 if arguments.moves else 3).to_string())


if __name__ == "__main__":
    main()
