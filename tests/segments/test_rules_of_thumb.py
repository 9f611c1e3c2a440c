import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segmill.segments.rules_of_thumb import Rule, find_rules
from tests.segments.statistics import statistics_of


def shop(n, seed=0):
    rng = np.random.default_rng(seed)
    return {
        "recency_days": rng.integers(0, 300, n),
        "orders": rng.poisson(2.5, n),
        "spend": np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(5, 1, n).round(2)),
        "return_rate": rng.beta(1, 4, n).round(2),
    }


def read_as_a_person_would(text, columns):
    """Who meets a rule, from its words alone."""
    by_noun = {"recency": "recency_days", "spend": "spend", "return rate": "return_rate"}
    met = True
    for clause in text.replace(",", "").split(" and "):
        figures = [float(figure) for figure in re.findall(r"\d+\.?\d*", clause)] or [0]
        if "order" in clause:
            low = 0 if clause.startswith("at most") else figures[0]
            high = np.inf if clause.startswith("at least") else figures[-1]
            met &= (columns["orders"] >= low) & (columns["orders"] <= high)
            continue
        values = columns[by_noun[re.split(" over| at most| is", clause)[0]]]
        if clause.endswith("is empty"):
            met &= np.isnan(values)
        for test, figure, is_percent in re.findall(r"(over|at most) ([\d.]+)(%?)", clause):
            bound = float(figure) / (100 if is_percent else 1)
            met &= values > bound if test == "over" else values <= bound
    return met


def test_a_planted_rule_is_found_word_for_word():
    columns = shop(30_000)
    labels = (columns["recency_days"] > 120) & (columns["orders"] <= 2)
    rule = find_rules(statistics_of(columns, labels))[1]
    assert rule == Rule("recency over 120 days and at most 2 orders", 1, 1)


def test_precision_and_coverage_worked_by_hand():
    # Five are over 40, four of them members; the fifth member is hidden among the young.
    ages = [20, 20, 20, 20, 20, 20, 60, 60, 60, 60, 60]
    labels = [0, 0, 0, 0, -1, 1, 1, 1, 1, 1, 0]
    rule = find_rules(statistics_of({"age": ages}, labels))[1]
    assert (rule.precision, rule.coverage) == (0.8, 0.8)


@given(st.integers(0, 999), st.sampled_from([60, 700, 9_000]), st.integers(2, 6))
def test_figures_are_those_of_the_rule_as_worded(seed, n, k):
    columns = shop(n, seed)
    points = np.nan_to_num(np.column_stack(list(columns.values())))
    points /= points.std(axis=0)
    labels = np.linalg.norm(points[:, None] - points[:k], axis=2).argmin(axis=1)
    for label, rule in enumerate(find_rules(statistics_of(columns, labels))):
        met, members = read_as_a_person_would(rule.text, columns), labels == label
        assert rule.precision == pytest.approx(members[met].mean())
        assert rule.coverage == pytest.approx(met[members].mean())
        assert len(re.split(" and | but | to ", rule.text)) <= 3


def test_a_tiny_segment_in_the_far_tail_gets_its_rule():
    columns = shop(50_000)
    labels = np.arange(50_000) < 40
    columns["spend"][labels] = np.linspace(60_000, 90_000, 40)
    rule = find_rules(statistics_of(columns, labels))[1]
    assert min(rule.precision, rule.coverage) >= 0.95


def test_categories_flags_and_empty_values_make_rules():
    columns = {
        "plan": ["pro", "free", "team", "free", "team", "team"],
        "newsletter": [0, 1, 1, 0, 0, 0],
        "income": [5, 5, 5, 5, np.nan, np.nan],
    }
    rules = find_rules(statistics_of(columns, [0, 1, 1, 2, 3, 3]))
    texts = [rules[label].text for label in (0, 1, 3)]
    assert texts == ['plan is "pro"', "newsletter is 1", "income is empty"]


def test_rules_use_no_described_feature():
    columns = shop(2_000)
    rules = find_rules(statistics_of(columns, columns["orders"] > 2, described=["orders"]))
    assert not any("order" in rule.text for rule in rules)


def test_there_is_no_rule_without_members_or_without_differences():
    assert find_rules(statistics_of({"age": [20, 60]}, [0, 2]))[1] == Rule("", 0, 0)
    assert find_rules(statistics_of({"age": [20, 20]}, [0, 1])) == [Rule("", 0, 0)] * 2
