from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from segmill.segments import categories

NIGHT = date(2026, 6, 30)
USE = {"use": ["spend", "categories"]}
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


def test_using_category_shares_segments_customers_by_what_they_buy(project):
    project.orders(tastes(), source={"category": "category"}, features=USE, model={"k": 3})
    run = project.run(str(NIGHT))
    ids = project.segment_of()
    assert len({(customer % 3, segment) for customer, segment in ids.items()}) == 3
    [toys] = [segment for segment in run["segments"] if segment["segment_id"] == ids[0]]
    assert toys["segment_name"] == "Buyers of toys"
    assert 'More of their spend goes on "Toys" (80% against 33% overall).' in toys["description"]
    features = project.table("features").set_index("entity_id")
    assert features.loc[2, "category_share_mum_s_as_of_gifts"] == pytest.approx(0.8, abs=0.03)
    assert features.loc[2, "category_share_garden_home"] == 0


def test_new_orders_are_assigned_with_the_models_categories(project):
    project.orders(tastes(), source={"category": "category"}, features=USE, model={"k": 3})
    project.run(str(NIGHT))
    newcomer = pd.DataFrame([(999, NIGHT, "Toys", 100.0)], columns=tastes().columns)
    project.write(newcomer, "new.parquet")
    project.ok("assign", project.folder / "new.parquet", "-o", project.folder / "out.csv")
    assert pd.read_csv(project.folder / "out.csv").segment_id[0] == project.segment_of()[0]


def test_only_a_large_new_category_changes_the_features(project):
    def with_books(amount):
        books = [(c, NIGHT + timedelta(1), "Books", amount) for c in range(0, 300, 2)]
        return pd.concat([tastes(), pd.DataFrame(books, columns=tastes().columns)])

    project.orders(tastes(), source={"category": "category"}, features=USE, model={"k": 3})
    project.run(str(NIGHT))
    project.write(with_books(5.0)).run("2026-07-01", "--refit")
    assert "category_share_books" not in project.table("features")
    project.write(with_books(200.0)).cli("run", "--as-of", "2026-07-01", "--refit")
    features = project.store.rglob("features.parquet")
    assert any("category_share_books" in pd.read_parquet(file) for file in features)


@pytest.mark.slow
def test_a_backfill_gives_the_same_tables_as_single_nights(project, twin, shop):
    for each in (project, twin):
        each.orders(shop, source={"category": "category"}, features=USE)
    project.ok("backfill", "--from", "2026-06-27", "--to", "2026-06-29")
    for day in (27, 28, 29):
        twin.run(f"2026-06-{day}")
    for table in ("features", "segment_categories"):
        ours, theirs = (
            p.table(table).drop(columns="run_id", errors="ignore") for p in (project, twin)
        )
        pd.testing.assert_frame_equal(ours, theirs)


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


def test_category_shares_need_a_category_column(project):
    assert "needs category under [source]" in project.orders(tastes(), features=USE).refusal()
