from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pytest

from benchmarks.make_inputs import customers
from segmill.errors import InputError
from segmill.features.feature import Feature
from segmill.features.selection import candidate_columns, require_features, select_features
from segmill.job import Features

N = 200
rng = np.random.default_rng(0)
TABLE = pa.table(
    {
        "Income": rng.lognormal(10, 1, N),
        "Kidhome": rng.choice(3, N),
        "complaints": rng.choice(4, N, p=[0.7, 0.2, 0.07, 0.03]),
        "Year_Birth": rng.integers(1940, 2000, N),
        "joined": [date(2020, 1, 1) + timedelta(day) for day in range(N)],
        "plan": ["pro"] * 50 + ["basic"] * 100 + ["free"] * 49 + [None],
        "active": rng.random(N) < 0.5,
        "Response": rng.choice(2, N),
        "Region": rng.choice([1.0, 2.0, 3.0], N, p=[0.8, 0.15, 0.05]),
        "StoreID": rng.integers(1, 90, N),
        "Unnamed: 0": range(N),
        "__index_level_0__": range(N),
        "seq": range(500, 500 + N),
        "Postal Code": rng.integers(10_000, 99_999, N),
        "phone": rng.integers(10**9, 10**10, N),
        "Z": [3] * N,
        "blank": [float("nan")] * N,
        "comment": [f"note {i}" for i in range(N)],
        "pdays": [999] * 180 + list(range(20)),
        "tags": [[1]] * N,
    }
)


def select(table=TABLE, categories_too=False, **settings):
    selection = select_features(table, Features(**settings), "people.csv", categories_too)
    require_features(selection, "people.csv")
    return selection


def names(features):
    return [feature.name for feature in features]


def test_defaults_use_measures_describe_categories_and_explain_the_rest():
    selection = select()
    assert selection.used == (
        Feature("Income", "Income"),
        Feature("Kidhome", "Kidhome"),
        Feature("complaints", "complaints"),
        Feature("age", "Year_Birth", "years_since"),
        Feature("days_since_joined", "joined", "days_since"),
    )
    assert names(selection.described) == ["plan", "active", "Response", "Region"]
    assert dict(selection.left_out) == {
        "StoreID": "an id",
        "Unnamed: 0": "a row counter",
        "__index_level_0__": "a row counter",
        "seq": "a row counter or an id",
        "Postal Code": "a postcode",
        "phone": "a phone number",
        "Z": "constant",
        "blank": "empty",
        "comment": "text with too many different values",
        "pdays": "largely a stand-in for no value, such as 999 or -1",
        "tags": "neither numbers, dates nor text",
    }


def test_levels_are_text_with_the_commonest_first():
    levels = {feature.name: feature.levels for feature in select().described}
    assert levels["plan"] == ("basic", "pro", "free")
    assert levels["Region"] == ("1", "2", "3")
    assert set(levels["active"]) == {"true", "false"}


@pytest.mark.parametrize("seed", range(3))
def test_row_order_changes_nothing(seed):
    assert select(TABLE.take(np.random.default_rng(seed).permutation(N))) == select()


@pytest.mark.parametrize("rows", [500, 20_000])
def test_planted_groups_are_never_learned_from(rows):
    table = customers(np.random.default_rng(rows), 0, rows).drop_columns("customer_id")
    selection = select(table)
    assert names(selection.used) == table.column_names[:-1]
    assert names(selection.described) == ["planted"]


def test_a_common_price_of_999_is_not_a_stand_in():
    table = pa.table({"paid": [999] * 50 + [99, 199, 299, 399, 449, 499] * 10})
    assert names(select(table).used) == ["paid"]


def test_a_year_of_birth_beside_an_age_is_left_out():
    table = TABLE.select(["Year_Birth"]).append_column("Age", TABLE["Kidhome"])
    assert select(table).left_out == (("Year_Birth", "repeats age"),)


def test_categories_are_used_if_nothing_else_is_there_or_on_request():
    assert names(select(TABLE.select(["plan", "active"])).used) == ["plan", "active"]
    assert names(select(TABLE.select(["plan", "Income"]), True).used) == ["plan", "Income"]


def test_use_gives_exactly_those_in_order():
    selection = select(use=["PLAN", "days_since_Joined", "age", "Z", "pdays", "Region"])
    assert [(feature.name, feature.kind) for feature in selection.used] == [
        ("plan", "category"),
        ("days_since_joined", "days_since"),
        ("age", "years_since"),
        ("pdays", "number"),
        ("Region", "number"),
    ]
    assert names(selection.described) == ["active"]
    assert ("Z", "constant") in selection.left_out


def test_describe_names_what_profiles_show():
    described = select(use=["Income"], describe=["region", "Kidhome"]).described
    assert [(f.name, f.kind) for f in described] == [("Region", "category"), ("Kidhome", "number")]
    assert "Kidhome" not in names(select(describe=["Kidhome"]).used)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (["Incom"], 'Did you mean "Income"'),
        (["comment"], "200 different values"),
        (["days_since_Income"], "a column of dates"),
        (["Z"], '"Z": constant'),
    ],
)
def test_a_feature_that_cannot_be_had_is_refused(use, message):
    with pytest.raises(InputError, match=message):
        select(use=use)


@pytest.mark.parametrize(
    "settings", [{}, {"use": ["age"]}, {"use": ["Income"], "describe": ["plan"]}]
)
def test_the_candidates_are_all_that_selection_needs(settings):
    candidates = candidate_columns(TABLE.schema, Features(**settings))
    assert select(TABLE.select(candidates), **settings) == select(**settings)
    assert ("Kidhome" in candidates) == (not settings)


def test_figures_joined_on_by_month_describe_customers_but_do_not_segment_them():
    rng = np.random.default_rng(0)
    month, rates = rng.integers(0, 24, 2_000), rng.random((3, 24)).round(2)
    columns = {"age": rng.integers(18, 90, 2_000), "balance": rng.lognormal(5, 1, 2_000)}
    columns |= {
        "prices": np.arange(24)[month] * 0.7,
        "jobs": rates[1, month],
        "mood": rates[2, month],
    }
    columns["interest"] = columns["jobs"] + rng.normal(0, 0.01, 2_000)
    selection = select_features(pa.table(columns), Features(), "people.csv")
    assert [feature.name for feature in selection.used] == ["age", "balance"]
    assert len(selection.described) == 4


@pytest.mark.parametrize(
    ("name", "code", "longest", "is_used"),
    [
        ("days_since_complaint", -1, 400, False),
        ("days_since_complaint", 999, 30, False),
        ("days_since_complaint", 999, 700, True),
        ("net_points", -1, 400, True),
    ],
)
def test_a_code_for_never_is_learned_from_only_where_it_reads_as_long_ago(
    name, code, longest, is_used
):
    days = [code] * 60 + np.linspace(0, longest, N - 60).round().tolist()
    selection = select(pa.table({name: days, "Income": TABLE["Income"]}))
    assert (name in names(selection.used)) == is_used
