import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import davies_bouldin_score, silhouette_samples

from segmill.model.algorithms import measures
from segmill.model.algorithms.interface import NOISE


@given(st.integers(0, 10**6), st.integers(8, 500))
def test_silhouettes_and_davies_bouldin_equal_scikit_learns_without_the_noise(seed, n):
    rng = np.random.default_rng(seed)
    x, labels = rng.normal(100, 1, (n, 3)), rng.choice([NOISE, 0, 2, 5], n)
    labels[:4] = 0, 0, 2, 7
    kept, values = labels != NOISE, measures.silhouettes(x, labels)
    np.testing.assert_allclose(values[kept], silhouette_samples(x[kept], labels[kept]), atol=1e-7)
    assert np.isnan(values[~kept]).all()
    expected = davies_bouldin_score(x[kept], labels[kept])
    assert measures.davies_bouldin(x, labels) == pytest.approx(expected, rel=1e-4)


def test_stacked_labellings_are_measured_each_alone():
    x = np.array([[0.0], [1], [4], [5]])
    values = measures.silhouettes(x, np.array([[0, 0, 1, 1], [0, 0, 0, 0], [NOISE] * 4]))
    np.testing.assert_allclose(values, [[7 / 9, 5 / 7, 5 / 7, 7 / 9], [0] * 4, [np.nan] * 4])


def test_contingency_counts_pairs_and_leaves_out_noise():
    table = measures.contingency(np.array([0, 0, 1, 1, NOISE]), np.array([2, 2, 0, NOISE, 1]))
    assert table.tolist() == [[0, 0, 2], [1, 0, 0]]


def test_stability_ignores_renumbering_and_sees_merges_and_noise():
    labels, refitted = np.arange(20_000) % 4, np.array([1, 0, 0, NOISE])
    overlaps = measures.stability(labels, lambda i: refitted[labels[i]], np.random.default_rng(0))
    np.testing.assert_allclose(overlaps, [1, 0.5, 0.5, 0], atol=0.01)


def test_the_reference_gaussian_has_the_datas_principal_spreads():
    diagonal = np.array([[-3.0, -4], [3, 4]])
    reference = measures.one_gaussian(diagonal, np.random.default_rng(0), 100)
    np.testing.assert_allclose(reference.std(axis=0), [0, 5], atol=1e-5)


def test_the_gap_is_a_log_ratio_that_stays_finite():
    assert measures.gap(1, np.e) == pytest.approx(1)
    assert 10 < measures.gap(0, 1) < np.inf
    assert measures.gap(0, 0) == 0


@pytest.mark.parametrize(("apart", "is_valley"), [(0, False), (2, False), (5, True)])
def test_a_valley_lies_only_between_two_density_peaks(apart, is_valley):
    x = np.random.default_rng(0).normal(size=(2000, 3))
    x[::2, 0] += apart
    labels = (x[:, 0] > apart / 2).astype(np.int32)
    centres = np.array([x[labels == label].mean(axis=0) for label in (0, 1)])
    depths = measures.valleys(x, labels, centres)
    assert (depths > 3).all() if is_valley else (depths < 0).all()
