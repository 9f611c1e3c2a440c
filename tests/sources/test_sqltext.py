from datetime import date

import duckdb
import pytest

from segmill.errors import InputError
from segmill.sources import sqltext

COLUMNS = ["Unit Price", "day", "code"]
ROWS = """(values (2.5, date '2026-01-01', 'a'), (4, date '2026-02-01', null))
    as t("Unit Price", day, code)"""
NIGHT = date(2026, 1, 15)


@pytest.mark.parametrize(
    ("sql", "with_rows", "without"),
    [
        ("count(code) -- those with a code", 1, 0),
        ("SUM(unit_price) filter (where day <= $as_of)", 2.5, 0),
        ("sum(unit_price) filter (where code = '$as_of -- no')", 0, 0),
        ("1 + /* twice */ 2 * sum(unit_price);", 14, 1),
        ("max(unit_price)", 4, None),
        ("count(code) / nullif(count(*), 0)", 0.5, None),
        ("1.0 * count(code) / nullif(count(*), 0)", 0.5, None),
        ("len(list_filter(list(unit_price), lambda p: p > 3))", 1, None),
    ],
)
def test_an_aggregate_has_a_value_with_rows_and_without(sql, with_rows, without):
    aggregate = sqltext.aggregate(sql, COLUMNS, "feature", NIGHT)
    query = f"select {aggregate}, {sqltext.over_no_rows(aggregate, ROWS)} from {ROWS}"
    assert duckdb.sql(query).fetchall() == [(with_rows, without)]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("unit_prize > 1", 'where: there is no column "unit_prize". Did you mean "Unit Price"'),
        ("day >", "where is not valid SQL"),
        ("1), (2", "one SQL expression"),
        ("1) union select (2", "one SQL expression"),
        ("1); select (2", "one select"),
        ("day > $today", "but .as_of"),
    ],
)
def test_a_bad_expression_is_refused(sql, message):
    with pytest.raises(InputError, match=message):
        sqltext.expression(sql, COLUMNS, "where", NIGHT)


def test_another_dialect_only_gets_its_date():
    query = "select é #>> '{a}', $q$ $as_of $q$ from t where d<$AS_OF; -- $as_of"
    assert sqltext.with_date(query, "D") == "select é #>> '{a}', $q$ $as_of $q$ from t where d<D"


@pytest.mark.parametrize(
    "query",
    [
        "select id, unit_price as x from data where extract(year from '2025/01/01'::date) = 2025",
        "select data.id, data.unit_price as x from 'data.csv' -- all",
        'select id, unit_price as x from (select id, "Unit Price" as unit_price from source)',
        "select id, x from 'data.csv' as t(id, x)",
        "select a.id, unit_price as x from data as a join read_csv('data.csv') using (unit_price)",
    ],
)
def test_a_query_matches_columns_as_settings_do(opened, select, query):
    assert select(opened("id,Unit Price\n007,$2.50\n", id="id", query=query)) == [("007", 2.5)]
