from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from segmill.segments import categories

NIGHT = date(2026, 6, 30)
ODD = 'Mum\'s $as_of, "gifts"'


def tastes(favourites=("Toys", "Garden & Home", ODD), customers=300):
    """Customer c spends 80 on favourite c % 3, and 20 on the next one."""
    rng = np.random.default_rng(0)
    rows = [
        (c, NIGHT - timedelta(int(rng.integers(200))), favourites[(c + step) % 3], amount)
        for c in range(customers)
        for step, amount in ((0, 80 + rng.normal()), (1, 20 + rng.normal()))
    ]
    return pd.DataFrame(rows, columns=["customer_id", "ordered_at", "category", "amount"])


def test_the_table_agrees_with_pandas(project, shop):
    lines = shop.assign(category=shop.category.mask(shop.index % 50 == 0))
    project.orders(lines, source={"category": "category"}).run("2026-05-31")
    members = project.table("assignments").set_index("entity_id").segment_id
    days = lines.ordered_at.dt.normalize()
    lines = lines[(days > "2025-05-31") & (days <= "2026-05-31")].dropna(subset="category")
    lines = lines.assign(segment_id=lines.customer_id.map(members)).dropna(subset="segment_id")
    spend = lines.pivot_table("amount", "segment_id", "category", "sum", fill_value=0)
    sold = lines[lines.amount > 0]
    buyers = sold.pivot_table("customer_id", "segment_id", "category", "nunique", fill_value=0)
    table = project.table("segment_categories")
    assert len(table) == members.nunique() * lines.category.nunique()
    for row in table[table.segment_id.isin(spend.index[spend.sum(axis=1) > 0])].itertuples():
        ours = spend.loc[row.segment_id]
        share = ours[row.category] / ours.sum()
        overall = spend[row.category].sum() / spend.sum().sum()
        bought = buyers.loc[row.segment_id, row.category] / (members == row.segment_id).sum()
        found = row.spend_share, row.customer_share, table["index"][row.Index]
        assert found == pytest.approx((share, bought, 100 * share / overall))


def test_many_categories_are_pooled_and_many_customers_sampled(project, monkeypatch):
    monkeypatch.setattr(categories, "MOST_CUSTOMERS", 1_500)
    monkeypatch.setattr(categories, "MAX_CATEGORIES", 3)
    lines = tastes(customers=3_000)
    rare = lines.assign(category=[f"item {n}" for n in range(len(lines))], amount=5.0)
    project.orders(pd.concat([lines, rare]), source={"category": "category"}, model={"k": 3}).run()
    table = project.table("segment_categories")
    assert table.groupby("segment_id").size().tolist() == [4, 4, 4]
    others = table[table.category.isna()]
    assert others.spend_share.tolist() == pytest.approx([10 / 110] * 3, abs=0.005)
    assert (others.customer_share == 1).all()
