import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.make_inputs import customers
from segmill.features.roles import guess_roles
from segmill.segments.naming import name_segments
from segmill.segments.vocabulary import vocabulary
from tests.segments.statistics import statistics_of

N = 200
ORDER_FEATURES = ("recency_days", "tenure_days", "orders", "spend", "avg_order_value")
LOYAL = (10, 600, 20, 4000, 200)
MIDDLING = (25, 500, 5, 500, 100)
# Beside these two, the usual gap is about 75 days: at risk after 113, and lapsed after 226.


def namings(statistics, earlier=None, chosen=None):
    roles = guess_roles([feature.name for feature in statistics.selection.features], {})
    return name_segments(statistics, roles, earlier or {}, chosen or {})


def names(statistics, **known):
    return [naming.name for naming in namings(statistics, **known)]


def groups(features, *centres, **options):
    """N customers within 20% of each centre, whose median is the centre."""
    factors = np.random.default_rng(0).permuted(
        np.tile(np.linspace(0.8, 1.2, N), (len(features), 1)), axis=1
    )
    columns = {
        name: np.concatenate([(centre[i] * factors[i]).round() for centre in centres])
        for i, name in enumerate(features)
    }
    return statistics_of(columns, np.repeat(np.arange(len(centres)), N), **options)


def shop(*centres, **options):
    return groups(ORDER_FEATURES, *centres, window_days=365, **options)


@pytest.mark.parametrize(("seed", "n"), [(0, 30_000), (1, 5_000), (2, 1_000), (3, 500)])
def test_each_planted_group_gets_a_fitting_name(seed, n):
    table = customers(np.random.default_rng(seed), 0, n)
    columns = {name: table[name].to_numpy() for name in table.column_names[1:-1]}
    found = names(statistics_of(columns, table["planted"].to_numpy()))
    assert [name.replace(" or lapsed", "") for name in found] == [
        "Budget deal hunters",
        "Mid-tier regulars",
        "Premium power buyers",
        "At-risk customers",
        "Window shoppers",
    ]


@pytest.mark.parametrize(
    ("centre", "name"),
    [
        ((300, 600, 2, 600, 300), "Lapsed big-ticket buyers"),
        ((500, 700, 0, 0, np.nan), "Long-lapsed customers"),
        ((150, 500, 4, 400, 100), "At-risk customers"),
        ((15, 30, 2, 200, 100), "New customers"),
        ((30, 500, 1, 900, 900), "Big-ticket occasional buyers"),
        ((30, 500, 3, 60, 20), "Budget buyers"),
        ((np.nan, np.nan, 0, -50, np.nan), "Refund-only customers"),
    ],
)
def test_kinds_of_buyer(centre, name):
    assert names(shop(centre, LOYAL, MIDDLING, MIDDLING))[0] == name


def test_a_segment_is_not_new_while_many_members_have_long_tenure():
    statistics = shop((15, 30, 2, 200, 100), LOYAL, MIDDLING, MIDDLING)
    statistics.sample[:90, 1] = 500
    assert "New" not in names(statistics, earlier={0: "New customers"})[0]


def test_nobody_is_new_or_lapsed_in_a_shop_five_days_old():
    found = names(shop((0, 0, 1, 50, 50), (4, 4, 1, 50, 50), (1, 4, 3, 300, 100)))
    assert not any(word in " ".join(found).lower() for word in ("new", "lapsed", "risk"))


def test_a_segment_with_last_weeks_buyers_is_only_mostly_lapsed():
    statistics = shop((250, 600, 4, 400, 100), LOYAL, MIDDLING)
    assert names(statistics)[0] == "Lapsed customers"
    statistics.sample[:10, 0] = 3
    assert names(statistics, earlier={0: "Lapsed customers"})[0] == "Mostly lapsed customers"


def test_recency_in_months_is_not_read_as_days():
    statistics = groups(["months_since_last_order", "orders"], (16, 3), (1, 3), (1, 9))
    assert names(statistics)[0] == "Long-lapsed customers"


def test_one_order_in_the_window_is_not_one_order_ever():
    statistics = shop((30, 500, 1, 100, 100), LOYAL, MIDDLING)
    assert "time" not in names(statistics)[0]
    statistics.sample[:N, 1] = statistics.sample[:N, 0]
    assert names(statistics)[0] == "One-time buyers"


def test_without_buying_roles_a_name_says_what_stands_out():
    features = ["Annual Income (k$)", "Spending Score (1-100)"]
    found = namings(groups(features, (90, 15), (90, 85), (55, 50), (25, 15), (25, 85)))
    assert [naming.name for naming in found[:3]] == [
        "High income, low spending score",
        "High income, high spending score",
        "Typical customers",
    ]
    assert len({naming.action for naming in found}) == 5


def test_correlated_features_get_one_word():
    statistics = groups(
        ["height", "length", "hue"], (9, 90, 9), (9, 90, 50), (50, 500, 9), (50, 500, 50)
    )
    statistics.sample[:, 1] = 10 * statistics.sample[:, 0]
    for name in names(statistics):
        assert "hue" in name
        assert ("height" in name) != ("length" in name)


def test_a_high_rank_with_a_small_difference_is_not_named():
    statistics = groups(["V1", "V2"], (100, 5), (110, 40), (110, 40), (600, 5), (600, 40))
    assert names(statistics)[0] == "Low V2"


def test_ages_are_said_in_years():
    # The members are aged 20 to 29, 40 to 60 and 60 to 90, nearly all of whom are over 60.
    found = names(groups(["age"], (24,), (24,), (24,), (50,), (75,)))
    assert [found[0], *found[3:]] == ["Mostly under 30", "Mostly aged 40 to 60", "Mostly over 60"]


@pytest.mark.parametrize(
    ("claims", "name"), [(1, "At least 1 claim filed"), (9, "Many claims filed")]
)
def test_a_count_of_one_is_not_called_many(claims, name):
    assert names(groups(["claims_filed"], (claims,), (0,), (0,)))[0] == name


def test_a_service_without_orders_is_named_for_its_use():
    features = ["monthly_charges", "data_gb", "days_since_last_login", "membership_months"]
    centres = (50, 90, 2, 30), (50, 5, 150, 30), (50, 5, 2, 1), (300, 5, 2, 30), (50, 5, 2, 30)
    assert names(groups(features, *centres)) == [
        "High data usage",
        "Dormant",
        "Newcomers",
        "Big spenders",
        "Mid-tier spenders",
    ]


def test_two_of_a_tenure_that_may_be_in_years_is_not_new():
    assert names(groups(["tenure"], (2,), (9,), (9,)))[0] == "Shorter tenure"
    assert names(groups(["tenure"], (2,), (60,), (60,)))[0] == "Newcomers"


@pytest.mark.parametrize("never", [999, -1])
def test_a_sentinel_for_never_is_not_read_as_a_recency(never):
    features = ["days_since_last_order", "orders"]
    statistics = groups(features, (1, 0), (480, 2), (20, 5), (20, 9))
    statistics.sample[:N, 0] = statistics.median[0, 0] = never
    found = namings(statistics)
    assert [naming.name for naming in found[:2]] == ["Not yet buying", "Long-lapsed customers"]
    assert "ago" not in found[0].description


def test_an_outcome_shapes_the_description_and_action_but_not_the_name():
    def first(leavers, size):
        churn = ["1"] * leavers + ["0"] * (2 * size - leavers)
        columns = {"hue": [9] * size + [1] * size, "prices": [7.5] * size + [1.5] * size}
        labels = [0] * size + [1] * size
        return namings(statistics_of(columns | {"churn": churn}, labels, ["prices", "churn"]))[0]

    found = first(120, 200)
    assert found.name == "High hue"
    assert found.description == (
        "They stand out for their hue (9 against 5 overall)."
        ' For 60% of them, churn is "yes" (30% overall).'
    )
    assert found.action.startswith("They leave far more often")
    by_chance = first(3, 5)
    assert "churn" not in by_chance.description
    assert "leave" not in by_chance.action


def test_an_action_follows_the_name_rather_than_a_side_fact():
    statistics = groups(["classes", "age"], (90, 42), (5, 38), (5, 38))
    assert names(statistics)[0] == "Many classes"
    assert "their age" not in namings(statistics)[0].action


def test_spend_on_goods_names_what_they_buy():
    statistics = groups(["Fresh", "Milk", "Frozen"], (900, 50, 50), (50, 900, 50), (50, 50, 900))
    assert names(statistics) == ["Buyers of fresh", "Buyers of milk", "Buyers of frozen"]
    assert "stand out for their spend on milk (900 against " in namings(statistics)[1].description


def test_two_segments_of_a_kind_are_told_apart():
    found = names(shop((480, 900, 0, 0, np.nan), (700, 900, 0, 0, np.nan), LOYAL))
    assert found[:2] == ["Long-lapsed customers", "Long-lapsed customers, less recent"]


def test_two_segments_that_are_high_on_one_thing_differ_by_degree():
    statistics = groups(["income"], *[(20,)] * 4, (60,), (200,))
    found = names(statistics)
    assert found[4:] == ["High income", "Very high income"]
    assert names(statistics, earlier={5: "Very high income", 4: "VIP"})[4:] == found[4:]


@pytest.mark.parametrize(
    ("lapsed", "afresh", "later"),
    [
        (0.85, "Lapsed customers", "Lapsed customers"),
        (0.81, "At-risk or lapsed customers", "Lapsed customers"),
        (0.79, "At-risk or lapsed customers", "At-risk or lapsed customers"),
        (0.15, "At-risk customers", "At-risk customers"),
    ],
)
def test_a_name_lasts_while_it_is_true_of_four_in_five(lapsed, afresh, later):
    recency = np.r_[np.where(np.arange(100) < 100 * lapsed, 250, 120), np.full(300, 10)]
    statistics = statistics_of({"recency_days": recency}, [0] * 100 + [1] * 300)
    assert names(statistics)[0] == afresh
    assert names(statistics, earlier={0: "Lapsed customers"})[0] == later


def test_inactivity_is_judged_against_the_shops_usual_gap_between_orders():
    def first(orders_a_year):
        others = (3, 600, orders_a_year, 50 * orders_a_year, 50)
        return namings(shop((70, 600, orders_a_year, 50 * orders_a_year, 50), others, others))[0]

    assert first(52).name == "Lapsed customers"
    assert "at risk after 21 days without an order, and lapsed after 42" in first(52).description
    assert first(12).name == "At-risk customers"
    assert not re.search("risk|lapsed", first(4).name, re.IGNORECASE)


def test_a_name_in_the_present_tense_needs_members_who_still_buy():
    statistics = shop(LOYAL, MIDDLING, MIDDLING)
    statistics.sample[:50, 0] = 275
    found = namings(statistics, {0: "Premium power buyers"})[0]
    assert found.name in ("Big spenders", "Big-ticket buyers")
    assert "25% have not bought for" in found.description


def test_only_the_highest_order_values_are_called_big_ticket():
    found = names(shop((30, 500, 1, 400, 400), (10, 600, 20, 12_000, 600), *[MIDDLING] * 4))
    assert "ticket" not in found[0]


def test_a_small_gap_in_a_narrow_range_does_not_stand_out():
    tenure = np.r_[np.linspace(340, 346, 100), np.linspace(350, 370, 300)]
    columns = {"tenure_days": tenure, "hue": [9] * 100 + [1] * 300}
    found = namings(statistics_of(columns, [0] * 100 + [1] * 300))[0]
    assert "tenure" not in found.name + found.description


def test_a_word_that_is_true_only_of_the_average_says_so():
    income = np.r_[[90] * 70, [10] * 30, np.linspace(20, 60, 300)]
    statistics = statistics_of({"income": income}, [0] * 100 + [1] * 300)
    assert names(statistics, earlier={0: "High income"})[0] == "Higher income on average"


@pytest.mark.parametrize(("owners_elsewhere", "said"), [(53, None), (12, "90% of those with a")])
def test_an_unknown_answer_is_not_a_no(owners_elsewhere, said):
    ours = ["yes"] * 63 + ["no"] * 7 + [None] * 30
    others = ["yes"] * owners_elsewhere + ["no"] * (60 - owners_elsewhere) + [None] * 340
    columns = {"hue": [9] * 100 + [1] * 400, "homeowner": ours + others}
    found = namings(statistics_of(columns, [0] * 100 + [1] * 400, ["homeowner"]))[0]
    assert said in found.description if said else "homeowner" not in found.description


def test_a_forecast_shapes_segments_but_does_not_name_them():
    features = (*ORDER_FEATURES, "expected_spend", "purchase_probability")
    centres = (*LOYAL, 1000, 1), (*MIDDLING, 100, 1), (*MIDDLING, 40, 0)
    found = namings(replace(groups(features, *centres, window_days=365), horizon_days=90))
    assert found[0].name == "Premium power buyers"
    assert not any("expect" in naming.name or "probab" in naming.name for naming in found)
    assert found[0].description.endswith(
        "In the next 90 days, 100% are expected to buy, and expected spend is 1,000 per member."
    )


def test_a_users_name_wins_and_no_other_segment_takes_it():
    statistics = shop(LOYAL, MIDDLING, (30, 500, 3, 60, 20))
    plain = namings(statistics)
    found = namings(statistics, {0: plain[0].name}, {1: "premium power buyers", 2: "{=1+1}"})
    assert [naming.name for naming in found[1:]] == ["premium power buyers", "{=1+1}"]
    assert found[0].name.startswith("Premium power buyers, ")
    assert found[2].action == plain[2].action


def test_a_users_name_is_dropped_when_it_is_removed_from_the_job():
    assert names(shop(LOYAL, MIDDLING, MIDDLING), earlier={0: "VIP"})[0] == "Premium power buyers"


def test_an_empty_segment_keeps_its_name_and_says_that_it_is_empty():
    found = namings(shop(LOYAL, MIDDLING, k=4), earlier={2: "New customers"})
    assert [naming.name for naming in found[2:]] == ["New customers", "Empty segment"]
    assert found[2].description == "No customer is in this segment tonight."


def test_a_description_worked_by_hand():
    columns = {
        "recency_days": [3, 5, 9, 40, 50, 60],
        "orders": [8, 10, 12, 1, 2, 2],
        "spend": [1000, 2000, 6000, 200, 300, 500],
        "city": ["Leeds", "Leeds", "Leeds", "York", "York", "York"],
    }
    statistics = statistics_of(columns, [0, 0, 0, 1, 1, 1], ["city"], window_days=90)
    assert namings(statistics)[0].description == (
        "They typically placed 10 orders and spent 2,000 in the last 90 days, and last bought"
        ' 5 days ago. They bring in 90% of all spend. For 100% of them, city is "Leeds"'
        " (50% overall)."
    )


@given(st.integers(0, 9_999), st.integers(1, 300), st.integers(1, 12))
def test_any_table_gets_unique_names_that_last(seed, n, k):
    rng = np.random.default_rng(seed)
    labels = rng.integers(-1, k, n)
    pool = [*ORDER_FEATURES, "Fresh", "Milk", "age", "x, y", "Größe", "return_rate", "visits"]
    pool += ["days_since_last_login", "support_tickets", "duration", "V1"]
    columns = {"plan": np.array(["a, b", "Pro", "7"])[labels % 3]} if seed % 2 else {}
    if seed % 3 == 0:
        columns["churn"] = np.where(labels + rng.random(n) < 1.5, "yes", "no")
    for name in rng.choice(pool, rng.integers(1, 7), replace=False).tolist():
        values = rng.normal(rng.lognormal(0, 3, k + 1)[labels], rng.choice([0, 1, 50])).round()
        columns[name] = np.where(rng.random(n) < rng.choice([0, 0, 0.5, 1]), np.nan, values)
    statistics = statistics_of(columns, labels, k=k)
    found = namings(statistics)
    assert len({naming.name.casefold() for naming in found}) == k
    assert not any(
        "nan" in naming.description or "unknown" in naming.description for naming in found
    )
    assert namings(statistics, dict(enumerate(naming.name for naming in found))) == found


def test_the_vocabulary_uses_exactly_the_traits_that_it_defines():
    kinds = vocabulary()["kinds"]
    used = {trait for kind in kinds for trait in kind["needs"] + kind.get("unless", [])}
    assert used == set(vocabulary()["traits"])
