"""The daily checks alone, night after night: much quicker than whole runs."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pandas as pd

from segmill.checks.comparison import Comparison
from segmill.checks.orders import check_orders, compare_orders
from segmill.job import parse_job
from segmill.sources.source import OpenedSource
from segmill.sources.table import SourceTable
from segmill.store.manifest import Entry, Manifest
from segmill.store.store import Store


class DryNights:
    def __init__(self, folder, **checks):
        self.folder, self.store, self.manifest = folder, Store(folder), Manifest()
        source = {"id": "customer_id", "time": "ordered_at", "amount": "amount"}
        source |= {"path": str(folder / "orders.parquet"), "order": "order_id"}
        self.job = parse_job({"source": source, "checks": checks})

    def load(self, rows):
        rows.to_parquet(self.job.source.path, index=False, compression=None)
        types = {"customer_id": "BIGINT" if rows.customer_id.dtype.kind == "i" else "VARCHAR"}
        types |= {"ordered_at": "TIMESTAMP", "order_id": "BIGINT", "amount": "DOUBLE"}
        mapped = {"id": "customer_id", "time": "ordered_at", "order": "order_id"}
        table = SourceTable("orders", (self.job.source.path,), types, mapped, "", '"amount"')
        self.source = OpenedSource(self.job.source, table).with_table(table, self.folder)
        self.rows = rows
        self.first_purchases = rows[rows.amount > 0].groupby("customer_id").ordered_at.min()
        return self

    def run(self, night):
        """The checks that failed or warned, by name. The night is published if none failed."""
        as_of, features = night.date(), str(self.folder / "features.parquet")
        tenure = (night - self.first_purchases.dt.normalize()).dt.days
        pd.DataFrame({"tenure_days": tenure[tenure >= 0]}).to_parquet(features, index=False)
        manifest, job = self.manifest, self.job
        comparison = Comparison.of(self.store, manifest, manifest.current, job.source, as_of)
        self.orders = compare_orders(self.source, comparison, job.checks, 365, self.folder)
        state = comparison.next_state(self.source)
        checks, state = check_orders(self.orders, state, [features], self.folder)
        entry = Entry(
            f"{len(manifest.runs)}", as_of, "held", 1, datetime.now(UTC), ("features",), ""
        )
        self.manifest = replace(manifest, runs=(*manifest.runs, entry))
        if all(check.passed for check in checks):
            self.store.folder(entry).mkdir(parents=True)
            state.write(self.store.folder(entry))
            self.spend(night).to_parquet(self.store.folder(entry) / "features.parquet")
            self.manifest = self.manifest.with_published(entry.run_id)
        return {check.name: check for check in checks if check.warning or not check.passed}

    def spend(self, night):
        rows = self.rows[self.rows.ordered_at.dt.normalize().between(night - timedelta(364), night)]
        amounts = rows.groupby(rows.customer_id.rename("entity_id")).amount
        return amounts.agg(orders="size", spend="sum").reset_index().assign(as_of=night.date())
