from datetime import date, timedelta

import duckdb
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from benchmarks.make_inputs import customers
from segmill.features.feature import Feature
from segmill.job import Features, ModelSettings
from segmill.model.algorithms import choice
from segmill.model.algorithms.interface import Training
from segmill.model.algorithms.kmeans import algorithm
from segmill.model.preprocessing import learn_preprocessing

RANGES = [(3, 8), (2, 10)]


def swept(x, k=(2, 10), previous=None):
    sweep = algorithm.sweep(Training(x.astype("f4"), previous=previous), ModelSettings(k=k))
    return len(sweep.stability), sweep


def learned(values, names):
    return learn_preprocessing(values, [Feature(name, name) for name in names], Features())


def blobs(sizes, d=2, seed=0):
    """Unit blobs on a grid, 8 apart."""
    planted = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    x = np.random.default_rng(seed).normal(size=(len(planted), d))
    x[:, :2] += 8 * np.column_stack(np.divmod(planted, 3))
    return x - x.mean(axis=0), planted


@pytest.mark.parametrize("k", RANGES)
@pytest.mark.parametrize(("n", "seed"), [(2000, 0), (2000, 1), (5000, 2), (50_000, 3)])
def test_the_five_planted_kinds_of_customer_are_found(n, seed, k):
    table = customers(np.random.default_rng(seed), 0, n)
    names = table.column_names[1:-1]
    values = np.column_stack([table[name] for name in names])
    x, is_outlier = learned(values, names).apply(values)
    chosen, sweep = swept(x[~is_outlier], k)
    assert (chosen, sweep.clear_groups) == (5, True)
    assert adjusted_rand_score(table["planted"].to_numpy()[~is_outlier], sweep.labels) >= 0.9


@pytest.mark.parametrize("k", RANGES)
def test_mall_customers_fall_into_five(public_data, k):
    file = public_data / "customers" / "Mall_Customers.csv"
    values = np.loadtxt(file, delimiter=",", skiprows=1, usecols=(3, 4))
    chosen, sweep = swept(learned(values, ["income", "score"]).apply(values)[0], k)
    assert (chosen, sweep.clear_groups) == (5, True)


@pytest.mark.parametrize("k", range(2, 9))
@pytest.mark.parametrize(("size", "last_size", "d"), [(30, 30, 2), (600, 600, 8), (900, 40, 3)])
def test_blobs_are_counted_even_when_one_is_small(k, size, last_size, d):
    chosen, sweep = swept(blobs([size] * (k - 1) + [last_size], d, seed=k)[0])
    assert (chosen, sweep.clear_groups) == (k, True)


def test_a_wide_range_is_narrowed_down_without_trying_every_k():
    chosen, sweep = swept(blobs([60] * 23)[0], (2, 80))
    assert chosen == 23
    assert len(sweep.candidates) < 30


@pytest.mark.parametrize("shape", ["normal", "uniform", "exponential"])
@pytest.mark.parametrize(("n", "d"), [(300, 2), (4000, 1), (4000, 2), (4000, 6)])
def test_one_gaussian_holds_no_clear_groups(shape, n, d):
    chosen, sweep = swept(getattr(np.random.default_rng(0), shape)(size=(n, d)))
    assert not sweep.clear_groups
    assert "no clear groups" in sweep.reason
    # Few rows of a long tail cannot fill a fourth segment.
    assert (3 if shape == "exponential" else 4) <= chosen <= 6


def test_two_groups_below_the_range_are_reported():
    chosen, sweep = swept(blobs([900, 600], d=4)[0], (3, 8))
    assert chosen >= 3
    assert "fall into 2 groups" in sweep.reason
    assert "continuum" not in sweep.reason
    assert "k = 2" in sweep.advice
    assert "[model]" not in sweep.reason
    assert [candidate.k for candidate in sweep.candidates] == [3, 4, 5, 6, 7, 8]
    assert "2 groups" not in swept(blobs([1_500], d=4)[0], (3, 8))[1].reason


@pytest.mark.parametrize("seed", range(3))
def test_the_steps_of_a_small_count_split_no_group(seed):
    x, planted = blobs([700] * 4, seed=seed)
    calls = np.random.default_rng(seed).poisson(np.array([0.7, 0.7, 0.7, 7])[planted])
    values = np.column_stack([x, calls])
    x = learned(values, ["x", "y", "service_calls"]).apply(values)[0]
    assert swept(x, (3, 8))[0] == 4


@pytest.mark.parametrize("noise", ["poisson", "normal", "uniform", "exponential"])
def test_a_feature_of_mere_noise_splits_no_group(noise):
    rng = np.random.default_rng(0)
    planted = np.arange(2_400) % 4
    tight = np.eye(4)[planted] + rng.normal(0, 0.08, (2_400, 4))
    values = np.column_stack([tight, getattr(rng, noise)(size=2_400)])
    assert swept(learned(values, list("abcde")).apply(values)[0], (3, 8))[0] == 4


def test_a_refit_does_not_move_centres_far_for_a_small_gain():
    # Lloyd's iterations slowly turn a slanting cut of this ellipse upright, for a 5% lower error.
    rng = np.random.default_rng(0)
    radius, angle = np.sqrt(rng.random(20_000)), rng.uniform(0, 2 * np.pi, 20_000)
    x = np.column_stack([1.06 * radius * np.cos(angle), radius * np.sin(angle)])
    previous = (x[:, 1] > 0.5 * x[:, 0]).astype(np.int32)
    assert np.mean(swept(x, 2, previous)[1].labels != previous) < 0.05


@pytest.mark.parametrize(("stability", "is_kept"), [(0.56, False), (0.72, True)])
@pytest.mark.parametrize("others", [(3, 4, 6, 7), (3, 7)])
def test_a_refit_gives_up_an_unstable_k(stability, is_kept, others):
    def trial(k, stability):
        sizes, each = np.full(k, 1000), np.ones(k)
        return choice.Measurements(1, 0.3, 1, 0.2, sizes, each / k, each * stability, -2 * each)

    trials = [trial(5, stability), *(trial(k, 0.86) for k in others)]
    chosen = choice.choose(trials, previous_k=5).trial
    assert chosen.k == 5 if is_kept else chosen.k in others


def test_segments_that_use_a_forecast_are_as_fine_as_a_team_can_use():
    def k_of(x, previous=None):
        training = Training(x.astype("f4"), roles=("expected_spend", None), previous=previous)
        return len(algorithm.sweep(training, ModelSettings()).stability)

    cloud = np.random.default_rng(0).uniform(size=(3_000, 2)) * [3, 2]
    assert k_of(cloud) == 6
    assert k_of(cloud, swept(cloud, 4)[1].labels) == 6
    assert k_of(blobs([400] * 4)[0]) == 4


def test_every_candidate_says_why():
    _, sweep = swept(blobs([300] * 3)[0], (2, 4))
    two, three, four = sweep.candidates
    assert "fall into 3 groups" in three.why
    assert three.inertia == pytest.approx(2, rel=0.1)
    assert three.smallest_share == pytest.approx(1 / 3)
    assert "merges" in two.why or "resampling" in two.why
    assert "cuts through" in four.why or "resampling" in four.why


@pytest.mark.parametrize("k", [3, 4, 5, 6])
def test_a_continuum_keeps_its_previous_k(k):
    yesterday, today = np.random.default_rng(0).normal(size=(2, 3000, 2)) * [2, 1]
    today[:2900] = yesterday[:2900]
    previous = swept(yesterday, k)[1].labels
    chosen, sweep = swept(today, previous=previous)
    assert chosen == k
    assert np.mean(sweep.labels[:2900] != previous[:2900]) < 0.03


@pytest.mark.parametrize("size", [500, 40])
def test_a_split_or_a_new_group_raises_k(size):
    x, planted = blobs([500] * 4 + [size], d=6)
    assert swept(x, previous=np.where(planted == 4, 3, planted))[0] == 5


def test_a_merge_lowers_k():
    x, planted = blobs([500, 500, 500, 1000], d=6)
    planted[-500:] = 4
    assert swept(x, previous=planted)[0] == 4


def test_nightly_refits_of_a_real_shop_move_few_customers(public_data):
    query = """
        select $day - max(InvoiceDate)::date, count(distinct InvoiceNo), sum(Quantity * UnitPrice)
        from read_parquet($file) where InvoiceDate::date <= $day and CustomerID is not null
        group by CustomerID order by CustomerID
    """
    file, settings = str(public_data / "orders" / "online_retail.parquet"), ModelSettings()
    previous, last, moved, ks = None, None, [], set()
    for night in range(8):
        day = date(2011, 11, 14) + timedelta(night)
        with duckdb.connect() as connection:
            values = np.array(
                connection.execute(query, {"day": day, "file": file}).fetchall(), "f8"
            )
        preprocessing = learned(values, ["recency_days", "orders", "spend"])
        x, is_outlier = preprocessing.apply(values)
        if last:
            previous = last[1].assign(last[0].apply(values)[0]).labels[~is_outlier]
        training = Training(x[~is_outlier], previous=previous)
        model = algorithm.fit(training, settings, algorithm.sweep(training, settings))
        if last:
            moved.append(np.mean(model.assign(training.x).labels != previous))
        last = preprocessing, model
        ks.add(model.k)
    assert ks in ({4}, {5}, {6})
    assert max(moved) < 0.01


def test_many_features_do_not_fake_further_groups():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1200, 200))
    assert not swept(x, (3, 8))[1].clear_groups
    assert swept(x + rng.normal(size=(4, 200))[np.arange(1200) % 4], (3, 8))[0] == 4


@pytest.mark.parametrize("k", [4, 5, 6])
def test_a_new_group_beside_a_continuum_gets_a_segment_of_its_own(k):
    rng = np.random.default_rng(0)
    cloud, arrivals = rng.uniform(-2, 2, (3000, 2)), rng.normal([7, 0], 0.3, (200, 2))
    labels = swept(cloud, k)[1].labels
    previous = np.append(labels, np.full(200, labels[cloud[:, 0].argmax()]))
    chosen, sweep = swept(np.vstack([cloud, arrivals]), previous=previous)
    assert chosen == k + 1
    assert len(set(sweep.labels[3000:])) == 1
    assert sweep.labels[-1] not in sweep.labels[:3000]
    assert swept(np.vstack([cloud, arrivals]), previous=sweep.labels)[0] == k + 1


@pytest.mark.parametrize(("width", "is_kept"), [(1.06, True), (1.3, False)])
def test_a_refit_moves_half_the_customers_only_for_a_large_gain(width, is_kept):
    # Halving a rectangle across its width saves 7% of the error at 1.06, and 27% at 1.3.
    x = np.stack(np.meshgrid(*[np.linspace(-1, 1, 60)] * 2), -1).reshape(-1, 2) * [width, 1]
    previous = (x[:, 1] > 0).astype(np.int32)
    training = Training(x.astype(np.float32), previous=previous)
    labels = algorithm.sweep(training, ModelSettings(k=2)).labels
    assert (adjusted_rand_score(previous, labels) > 0.9) == is_kept
