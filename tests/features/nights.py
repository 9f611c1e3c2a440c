"""Plays nights of order features without a model, and works them out again in plain Python."""

import shutil
from collections import defaultdict
from dataclasses import replace
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

from segmill.features.extraction import extract_features, update_history
from segmill.features.orders import checkpoint, history, stored
from segmill.features.spec import FeatureSpec
from segmill.job import load_job
from segmill.sources import lines, shuffle, source
from segmill.sources.record import FOLDER, RECORD_FILE, Record


def shrink(monkeypatch, lines_per_range=40):
    """A few hundred lines then take every path that a billion do."""
    monkeypatch.setattr(source, "SMALL_SOURCE_LINES", 3 * lines_per_range)
    monkeypatch.setattr(lines, "SLICE_ROWS", 2 * lines_per_range)
    monkeypatch.setattr(shuffle, "RANGE_LINES", lines_per_range)
    monkeypatch.setattr(stored, "ROW_GROUP_ROWS", lines_per_range // 2)
    monkeypatch.setattr(checkpoint, "SHARD_LINES", 4 * lines_per_range)
    monkeypatch.setattr(checkpoint, "SAMPLED_LINES", 4 * lines_per_range)
    monkeypatch.setattr(checkpoint, "LEAVING_DAYS", 8)
    monkeypatch.setattr(history, "FEWEST_OPEN_DAYS", 3)
    monkeypatch.setattr(history, "OPEN_LINES", 0)
    monkeypatch.setattr(history, "MOST_LAYERS", 4)


class DecayedSums:
    names, default_use = ("lifetime_purchases", "purchases_14", "spend_240"), ()

    def __call__(self, totals):
        sums = totals.purchases.astype(float), totals.decayed_purchases[0], totals.decayed_spend[2]
        return dict(zip(self.names, sums, strict=True))


class Nights:
    def __init__(self, project, derived=None):
        self.project, self.derived, self.count, self.last = project, derived, 0, None

    def run(self, as_of):
        """Each customer's features, built on the night before."""
        job, self.count = load_job(self.project.job), self.count + 1
        scratch, folder = self.project.folder / "scratch", self.project.store / str(self.count)
        shutil.rmtree(scratch, ignore_errors=True)
        known = self.last and Record.load(self.last / FOLDER / RECORD_FILE)
        opened = source.open_source(job, scratch, None, known)
        spec = replace(FeatureSpec.of(job), derived=self.derived)
        self.history = update_history(opened, spec, as_of, scratch, folder, self.last)
        self.files = extract_features(opened, spec, as_of, scratch, self.history).files
        self.last = folder
        rows = [row for file in self.files for row in pq.read_table(file).to_pylist()]
        ids = [row.pop("entity_id") for row in rows]
        assert ids == sorted(set(ids))
        return dict(zip(ids, rows, strict=True))

    @property
    def wrote_checkpoint(self):
        return (self.last / FOLDER / "ranges.parquet").exists()


def orders_of(rows, as_of):
    """For each customer, each order's age and amounts. A row is (customer, time, amount, order)."""
    orders = defaultdict(lambda: defaultdict(list))
    for number, (customer, time, amount, order) in enumerate(rows):
        if customer is not None and time is not None and time.date() <= as_of:
            line = (as_of - time.date()).days, Decimal(str(amount or 0))
            orders[customer][f"line {number}" if order is None else order].append(line)
    return {
        customer: [(max(age for age, _ in o), [amount for _, amount in o]) for o in own.values()]
        for customer, own in orders.items()
    }


def worked_out(rows, as_of, window):
    expected = {}
    for customer, orders in orders_of(rows, as_of).items():
        ages = [age for age, amounts in orders if sum(amounts) > 0]
        amounts = [amount for age, amounts in orders if age < window for amount in amounts]
        count, spend = sum(age < window for age in ages), float(sum(amounts))
        sold, back = sum(a for a in amounts if a > 0), -sum(a for a in amounts if a < 0)
        decayed = sum(float(sum(amounts)) * 0.5 ** (age / 240) for age, amounts in orders)
        expected[customer] = {
            "as_of": as_of,
            "recency_days": min(ages, default=None),
            "tenure_days": max(ages, default=None),
            "orders": count,
            "spend": spend,
            "avg_order_value": spend / count if count else None,
            "return_rate": float(back) / float(max(sold, back)) if sold or back else None,
            "lifetime_purchases": len(ages),
            "purchases_14": pytest.approx(sum(0.5 ** (age / 14) for age in ages), rel=1e-12),
            "spend_240": pytest.approx(decayed, abs=1e-8),
        }
    return expected
