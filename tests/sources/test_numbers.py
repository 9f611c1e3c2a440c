from decimal import Decimal

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segmill.errors import InputError
from segmill.runtime.database import literal
from segmill.sources.parsing.numbers import read_numbers
from segmill.sources.parsing.parser import Ambiguous, Misfit


@pytest.fixture
def amounts(opened, select):
    def read(cells, **settings):
        lines = "".join(f"c{i};2026-01-05;{cell}\n" for i, cell in enumerate(cells))
        rows = opened(f"id;day;amount\n{lines}", id="id", time="day", amount="amount", **settings)
        return [amount for (amount,) in select(rows, rows.amount)]

    return read


def through_sql(values):
    parser = read_numbers(dict.fromkeys(values, 1), lambda mark: None)
    query = f"select {parser.of('v')} from unnest({literal(values)}) t(v)"
    return [number for (number,) in duckdb.execute(query).fetchall()]


@pytest.mark.parametrize(
    ("cells", "meant"),
    [
        (["261,96", "5"], [261.96, 5]),
        (["1.234,56", "1.234"], [1234.56, 1234]),
        (["1,234.56", "1,234"], [1234.56, 1234]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["$1,234.56", "-$3.00", "$-4", "($12.00)", "$ -"], [1234.56, -3, -4, -12, 0]),
        (["(12.00)", "12.00-", "−5.5", "+7"], [-12, -12, -5.5, 7]),
        (["12%", "0", "7,5 %"], [0.12, 0, 0.075]),
        (["1 234,50 €", "2\u202f000 €"], [1234.5, 2000]),
        (["CHF 1'234.50", "CHF 2"], [1234.5, 2]),
        (["Rs. 1,23,456.50", "Rs. 12"], [123456.5, 12]),
        (["EUR 12", "EUR -3"], [12, -3]),
        (["26,-", "1.200,--", "-3,-", "4,50-"], [26, 1200, -3, -4.5]),
        (["'-1.50", "2"], [-1.5, 2]),
        (["1.5e3", ".5", "2E-2"], [1500, 0.5, 0.02]),
        (["1E3", "20"], [1000, 20]),
        (["1,5E-03", "2,5"], [0.0015, 2.5]),
        (["NULL", "NA", "n/a", "-", "", "#N/A", "4"], [None] * 6 + [4]),
    ],
)
def test_a_column_gives_the_numbers_meant(amounts, cells, meant):
    assert amounts(cells) == meant


@pytest.mark.parametrize(("late", "meant"), [("19.99", 19.99), ("1.234,5", 1234.5), ("$7", 7)])
def test_a_format_that_first_shows_after_30000_whole_amounts_is_read(amounts, late, meant):
    assert amounts(["20"] * 30_000 + [late])[-2:] == [20, meant]


@pytest.mark.parametrize(
    "cells", [["1,234", "12,500", "7"], ["1.234", "7"], ["7"] * 2000 + ["1.234"]]
)
def test_values_that_could_be_thousands_ask_for_the_setting(amounts, cells):
    with pytest.raises(InputError, match=r'data\.csv: "amount".*decimal = ","'):
        amounts(cells)


def test_the_setting_decides_an_ambiguous_mark(amounts):
    assert amounts(["1,234"], decimal=".") == [1234]
    assert amounts(["1,234"], decimal=",") == [1.234]


def test_a_row_far_down_decides_an_ambiguous_mark(amounts):
    assert amounts(["1,234"] * 3000 + ["2,5"])[0] == 1.234


def test_another_column_vouches_for_a_decimal_point(opened, select):
    assert select(opened("a;b\n92.893;1.5\n93.994;2\n")) == [(92.893, 1.5), (93.994, 2)]


def test_coordinates_are_never_thousands(opened, select):
    rows = opened("lat;lon\n48,137;11,575\n", latitude="lat", longitude="lon")
    assert select(rows) == [(48.137, 11.575)]


def test_coordinates_may_have_degree_signs_and_compass_points(opened, select):
    place = {"latitude": "lat", "longitude": "lon"}
    assert select(opened("lat,lon\n33.9° S,18.4°E\n-1°,70 W\n", **place)) == [
        (-33.9, 18.4),
        (-1, -70),
    ]
    with pytest.raises(InputError, match='row 3: the value in "lon"'):
        opened("lat,lon\n1,2\n3,west\n", **place)


@pytest.mark.parametrize("good_rows", [3, 50_000])
@pytest.mark.parametrize("odd", ["twelve", "1,2,3", "2,50", "€5.00", "5%", "1.2.3"])
def test_a_value_that_does_not_fit_is_refused_with_its_row(amounts, odd, good_rows):
    with pytest.raises(InputError, match=rf'data\.csv, row {good_rows + 2}: .*"amount"') as refusal:
        amounts(["$1.50"] * good_rows + [odd])
    assert odd in refusal.value.private
    assert odd not in str(refusal.value)


def test_a_percent_sign_on_some_rows_only_is_refused(amounts):
    with pytest.raises(InputError, match=r"row 3.*no % sign"):
        amounts(["12%", "12"])


def test_a_word_among_a_features_numbers_is_refused_unless_it_is_not_used(opened, select):
    content = "age,income\n30,100\n40,lots\n50,300\n"
    with pytest.raises(InputError, match=r'row 3: the value in "income" is not a number'):
        opened(content)
    assert select(opened(content, features={"use": ["age"]}), "age") == [(30,), (40,), (50,)]


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=8),
    st.sampled_from([("", "."), (",", "."), ("'", "."), ("", ","), (".", ","), ("\u00a0", ",")]),
    st.sampled_from(["{}", "${}", "{} €", "R$ {}", "{} kr.", "EUR {}"]),
    st.sampled_from(["-{}", "({})", "{}-", "−{}"]),
)
def test_money_in_any_convention_comes_back(cents, marks, currency, negative):
    def written(amount):
        digits = f"{Decimal(abs(amount)) / 100:,.2f}".translate({44: marks[0], 46: marks[1]})
        return (negative if amount < 0 else "{}").format(currency.format(digits))

    assert through_sql([written(amount) for amount in cents]) == [amount / 100 for amount in cents]


@given(st.lists(st.text("0019.,-() $%e'", min_size=1, max_size=9).map(str.strip), max_size=3))
def test_fuzzed_text_is_refused_or_read_in_full(values):
    values = [*filter(None, values), "0"]
    try:
        read = through_sql(values)
    except Misfit, Ambiguous:
        return
    assert None not in read
