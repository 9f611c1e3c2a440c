import re

import numpy as np
import pytest

from segmill.errors import InputError
from tests.algorithms.fitting import fitted, labels_of, training_of


def street(places, weights=None):
    weights = None if weights is None else np.array(weights, float)
    return training_of([(place, 0, 0) for place in places], weights=weights)


def town(seed, rows=3000):
    """A crowded centre and thin suburbs, with shared addresses and some without orders."""
    rng = np.random.default_rng(seed)
    places = (rng.normal(size=(rows, 2)) * rng.choice([1, 6], (rows, 1))).round(1)
    return training_of(np.c_[places, np.zeros(rows)], weights=rng.geometric(0.2, rows) - 1.0)


def loads_of(training, **settings):
    return np.bincount(labels_of("zones", training, **settings), training.weights)


def test_a_centre_leans_towards_the_load_and_ignores_an_address_without_any():
    _, zones = fitted("zones", street([0, 4, 100, 900], [3, 1, 2, 0]), k=2)
    assert sorted(zones.centres[:, 0]) == pytest.approx([1, 100])


def test_balance_moves_the_border_for_new_addresses_too():
    _, zones = fitted("zones", street([0, 1, 2, 3, 4, 50]), k=2, balance=True)
    assert sorted(zones.centres[:, 0]) == pytest.approx([1, 19])
    west, east = zones.assign(street([0, 50]).x).labels
    assert zones.assign(street([2, 3, 6]).x).labels.tolist() == [west, east, east]


@pytest.mark.parametrize(
    ("seed", "k", "rows"), [(0, 2, 3000), (1, 7, 3000), (2, 20, 3000), (3, 6, 60_000)]
)
def test_balanced_loads_are_within_five_percent(seed, k, rows):
    loads = loads_of(town(seed, rows), k=k, balance=True)
    assert len(loads) == k
    assert np.abs(loads / loads.mean() - 1).max() <= 0.05


def test_a_mistyped_address_does_not_drag_a_balanced_zone():
    _, zones = fitted("zones", street([*np.linspace(0, 10, 399), 4000]), k=2, balance=True)
    assert sorted(zones.centres[:, 0]) == pytest.approx([2.5, 7.5], abs=0.3)


def test_a_cap_raises_k_within_its_range():
    training = town(0)
    cap = training.weights.sum() / 9.5
    loads = loads_of(training, k=(2, 12), max_load=cap)
    assert 10 <= len(loads) <= 12
    assert loads.max() <= cap


def test_a_cap_can_be_met_exactly():
    assert loads_of(street([0, 1, 2, 3, 4, 50]), k=3, max_load=2).tolist() == [2, 2, 2]


def test_a_cap_that_k_cannot_keep_names_a_k_that_does():
    training = town(0)
    cap = training.weights.sum() / 6.5
    with pytest.raises(InputError, match="4 zones cannot") as refusal:
        loads_of(training, k=4, max_load=cap)
    [k] = re.findall(r"k = (\d+)", str(refusal.value))
    assert loads_of(training, k=int(k), max_load=cap).max() <= cap


def test_one_address_is_never_split():
    training = street([0] * 6 + [1, 2, 3, 4, 5, 6])
    with pytest.raises(InputError, match=r"1\.20 times max_load"):
        loads_of(training, k=3, max_load=5)
    with pytest.raises(InputError, match=r"has 50\.0% of it.* k = 2 "):
        loads_of(training, k=3, balance=True)


def test_no_load_at_all_is_refused():
    with pytest.raises(InputError, match="weight of zero"):
        loads_of(street([0, 1, 2], [0, 0, 0]))
