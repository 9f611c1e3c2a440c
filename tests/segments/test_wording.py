import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segmill.features.feature import Feature
from segmill.segments.wording import number, percent, readable, term_for


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("avg_order_value", "average order value"),
        ("rating_avg", "average rating"),
        ("recency_days", "recency"),
        ("n_categories", "categories"),
        ("orders_last_90d", "orders in 90 days"),
        ("Spending Score (1-100)", "spending score"),
        ("Annual Income (k$)", "annual income"),
        ("Spend (2024)", "spend 2024"),
        ("MntMeatProducts", "spend on meat products"),
        ("NumWebVisitsMonth", "web visits per month"),
        ("days_since_Dt_Customer", "days since customer date"),
        ("days_since_last_login_date", "days since last login"),
        ("lead_time_days", "lead time"),
        ("claims_count", "claims"),
        ("data_gb", "data usage"),
        ("KZ_UMS", "KZ_UMS"),
        ("V1", "V1"),
        ("spend_at_risk", "spend at risk"),
        ("AOV", "average order value"),
        ("AGE", "age"),
        ("Größe", "größe"),
        ("###", "###"),
    ],
)
def test_column_names_become_words(name, label):
    assert readable(name) == label


@pytest.mark.parametrize(
    ("name", "values", "value", "figure"),
    [
        ("recency_days", [1, 9], 120, "120 days"),
        ("tenure_months", [1, 9], 1, "1 month"),
        ("return_rate", [0, 0.5], 0.35, "35%"),
        ("return_pct", [0, 50], 35, "35%"),
        ("emp.var.rate", [-1, 1], 0.5, "0.5"),
        ("Annual Income (k$)", [15, 90], 61.5, "61.5 k$"),
        ("spend", [0, 9], 12345.67, "12,346"),
        ("Response", [0, 1], 0.15, "15%"),
        ("spend", [0, 9], np.nan, "unknown"),
    ],
)
def test_figures_come_in_real_units(name, values, value, figure):
    assert term_for(Feature(name, name), np.array(values, float)).figure(value) == figure


def test_counts_agree_with_their_noun():
    term = term_for(Feature("n_categories", "n_categories"), np.array([1.0, 4.0]))
    assert [term.counted(n) for n in (0, 1, 2)] == ["no categories", "1 category", "2 categories"]


def test_a_bare_word_is_a_count_only_if_higher_values_are_rarer():
    rng = np.random.default_rng(0)
    assert (
        term_for(Feature("outreach", "outreach"), rng.geometric(0.5, 999)).noun == "outreach count"
    )
    assert term_for(Feature("priority", "priority"), rng.integers(1, 9, 999)).noun == "priority"


def test_a_percentage_is_never_rounded_to_0_or_100():
    shares = (0, 0.0004, 0.5, 0.99996, 1)
    assert [percent(share) for share in shares] == ["0%", "0.04%", "50%", "99.9%", "100%"]


@given(st.floats(-1e12, 1e12).filter(lambda value: value == 0 or abs(value) > 1e-9))
def test_a_number_reads_back_within_its_digits(value):
    assert float(number(value).replace(",", "")) == pytest.approx(value, rel=0.005)
