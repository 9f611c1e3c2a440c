"""A night that builds on the last one's features must equal one that starts from nothing."""

import pandas as pd
import pytest

from segmill.features.orders import incremental

FEATURES = "from current_features order by entity_id"


@pytest.fixture
def carried(monkeypatch):
    """The nights that updated the features of an earlier one."""
    nights, update = [], incremental._update

    def watched(extraction, *arguments):
        nights.append(str(extraction.as_of))
        return update(extraction, *arguments)

    monkeypatch.setattr(incremental, "_update", watched)
    return nights


@pytest.fixture
def rows(shop):
    known = shop.dropna(subset="customer_id").reset_index(drop=True)
    return known.assign(kind=known.index % 5, code=known.index % 3 == 0)


def set_up(project, rows, **features):
    source = {"category": "kind", "discount": "code"}
    return project.orders(rows, source=source, features={"window_days": 200, **features})


def test_quiet_customers_are_carried_forward(project, twin, rows, carried):
    # A refund that arrives today under the number of an order from last winter.
    refund = rows[rows.ordered_at > "2026-02-01"][:1].assign(ordered_at=rows.ordered_at.max())
    rows = pd.concat([rows, refund.assign(amount=-refund.amount)])
    people = rows[["customer_id"]].drop_duplicates().assign(age=lambda f: 20 + f.index % 50)
    for each in project, twin:
        set_up(each.write(people, "people.parquet"), rows)
        each.set(source={"join": {"path": "people.parquet"}})
    for night in "2026-06-28", "2026-06-29", "2026-06-29", "2026-06-30":
        project.run(night)
    twin.run("2026-06-30")
    assert carried == ["2026-06-29", "2026-06-29", "2026-06-30"]
    assert project.query(FEATURES) == twin.query(FEATURES)
    assert project.query("describe current_features") == twin.query("describe current_features")


def swapped(rows, column):
    """Two lines of one day trade their values, which leaves the day's counts and sums alone."""
    day = rows[rows.ordered_at.dt.date.astype(str) == "2026-06-10"]
    pair = day.drop_duplicates("customer_id").drop_duplicates(column).index[:2]
    rows = rows.copy()
    rows.loc[pair, column] = rows.loc[pair[::-1], column].to_numpy()
    return rows


def old(rows):
    return rows.index[rows.ordered_at > "2026-06-01"][0]


CORRECTIONS = {
    "late": lambda rows: pd.concat([rows, rows.loc[[old(rows)]].assign(order_id=None)]),
    "doubled": lambda rows: pd.concat([rows, rows.loc[[old(rows)]]]),
    "deleted": lambda rows: rows.drop(old(rows)),
    "redated": lambda rows: rows.assign(
        ordered_at=rows.ordered_at.mask(rows.index == old(rows), pd.Timestamp("2025-02-01"))
    ),
    **{
        column: lambda rows, column=column: swapped(rows, column)
        for column in ("customer_id", "order_id", "amount", "kind", "code")
    },
}


@pytest.mark.parametrize("correct", CORRECTIONS.values(), ids=CORRECTIONS)
def test_a_change_to_history_regroups_everyone(project, twin, rows, carried, correct):
    set_up(project, rows).run("2026-06-29")
    set_up(project, correct(rows)).run("2026-06-30")
    set_up(twin, correct(rows)).run("2026-06-30")
    assert not any(carried)
    assert project.query(FEATURES) == twin.query(FEATURES)


@pytest.mark.parametrize(
    "features", [{"window_days": 100}, {"sql": {"idle": "$as_of - max(ordered_at::date)"}}]
)
def test_so_do_another_window_and_the_jobs_own_sql(project, twin, rows, features):
    set_up(project, rows, sql=features.get("sql", {})).run("2026-06-29")
    set_up(project, rows, **features).run("2026-06-30")
    set_up(twin, rows, **features).run("2026-06-30")
    assert project.query(FEATURES) == twin.query(FEATURES)
