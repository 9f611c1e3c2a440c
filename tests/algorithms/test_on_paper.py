"""For each algorithm, a case small enough to check with a pencil."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from segmill.errors import InputError
from segmill.model.algorithms.density import jittered, reachability
from segmill.model.algorithms.gaussians import Gaussians
from segmill.model.algorithms.interface import NOISE
from tests.algorithms.fitting import fitted, labels_of, matrix, one_hot, training_of

ROLES = ("recency", "frequency", "spend")


def groups(labels):
    return sorted(np.flatnonzero(labels == label).tolist() for label in set(labels) - {NOISE})


def test_minibatch_centres_are_near_the_means():
    _, scorer = fitted("minibatch", training_of([0, 2, 10, 12] * 50), k=2)
    assert sorted(scorer.centres[:, 0]) == pytest.approx([1, 11], abs=0.1)


def test_gmm_finds_each_group_s_share_mean_and_variance():
    _, scorer = fitted("gmm", training_of([-1, 1, -1, 1, 18, 22]), k=2)
    order = scorer.centres[:, 0].argsort()
    assert scorer.shares[order] == pytest.approx([2 / 3, 1 / 3])
    assert scorer.centres[order, 0] == pytest.approx([0, 20], abs=1e-6)
    # The floor adds a thousandth of the column's variance, which is 91.
    assert scorer.covariances[order, 0, 0] == pytest.approx([1.091, 4.091], abs=1e-3)


def test_halfway_between_equal_gaussians_the_probability_is_the_share():
    scorer = Gaussians(np.array([0.25, 0.75]), np.array([[0.0], [4.0]]), np.array([[4.0], [4.0]]))
    scores = scorer.assign(matrix([2]))
    assert (scores.labels[0], scores.probabilities[0], scores.distances[0]) == (1, 0.75, 1)


def test_probabilities_match_scipy_s_densities():
    rng = np.random.default_rng(0)
    shares, centres, roots = (
        rng.dirichlet([5] * 3),
        rng.normal(size=(3, 4)),
        rng.normal(size=(3, 4, 9)),
    )
    covariances, x = roots @ roots.mT, matrix(rng.normal(0, 3, (600, 4)))
    densities = shares * np.column_stack(
        [multivariate_normal(*each).pdf(x) for each in zip(centres, covariances, strict=True)]
    )
    scores = Gaussians(shares, centres, covariances).assign(x)
    assert np.array_equal(scores.labels, densities.argmax(axis=1))
    assert scores.probabilities == pytest.approx(densities.max(axis=1) / densities.sum(axis=1))


def test_medoids_are_the_middle_rows_and_not_the_means():
    _, scorer = fitted("kmedoids", training_of([0, 1, 5, 20, 21, 29]), k=2)
    assert sorted(scorer.centres[:, 0]) == [1, 21]


@pytest.mark.parametrize(("metric", "distance"), [("euclidean", 5), ("manhattan", 7)])
def test_kmedoids_measures_in_its_metric(metric, distance):
    _, scorer = fitted("kmedoids", training_of([(0, 0), (50, 50)]), k=2, metric=metric)
    assert scorer.assign(matrix([(3, 4)])).distances[0] == distance


def test_modes_are_each_category_s_commonest_level_even_if_no_row_has_them_all():
    codes = [(0, 0, 1), (0, 1, 0), (1, 0, 0), (2, 2, 3), (2, 3, 2), (3, 2, 2)]
    _, scorer = fitted("kmodes", one_hot(codes, numbers=[1, 2, 3, 11, 12, 13]), k=2)
    expected = one_hot([(0, 0, 0), (2, 2, 2), (3, 3, 3)], numbers=[2, 12, 0]).x[:2]
    assert scorer.centres[scorer.centres[:, -1].argsort()] == pytest.approx(expected)


def test_dbscan_chains_close_rows_and_leaves_the_lone_one_as_noise():
    training = training_of([0, 1, 2, 3, 10, 11, 12, 20])
    _, scorer = fitted("dbscan", training, radius=1.5, min_size=3)
    assert groups(scorer.assign(training.x).labels) == [[0, 1, 2, 3], [4, 5, 6]]
    # The core rows are 1, 2 and 11, and only their neighbours join a group.
    assert (scorer.assign(matrix([3.4, 3.6, 9.4, 9.6])).labels == NOISE).tolist() == [0, 1, 1, 0]


def test_a_radius_that_leaves_only_noise_is_refused():
    with pytest.raises(InputError, match=r"only noise at a radius of 0\.1"):
        fitted("dbscan", training_of(range(20)), radius=0.1)


def test_groups_join_at_the_width_of_the_gap():
    walk = reachability(matrix([0, 1, 2, 10, 11, 12]), neighbours=2)
    assert groups(walk.groups(7.9, 2)) == [[0, 1, 2], [3, 4, 5]]
    assert groups(walk.groups(8, 2)) == [[0, 1, 2, 3, 4, 5]]


def test_jitter_fills_the_steps_of_a_count_but_not_a_gap():
    smooth = jittered(matrix([0, 1, 2, 10, 11, 12] * 100), np.random.default_rng(0))
    assert np.histogram(smooth, [-0.5, 0.3, 0.7, 2.5, 9.5, 12.5])[0].astype(bool).tolist() == [
        1,
        1,
        1,
        0,
        1,
    ]


def test_hdbscan_finds_a_tight_and_a_loose_group_at_once():
    # The loose group's steps are wider than the gap between the tight ones, so no radius would do.
    labels = labels_of(
        "hdbscan", training_of([0, 1, 2, 10, 11, 12, 100, 120, 140, 900]), min_size=3
    )
    assert groups(labels) == [[0, 1, 2], [3, 4, 5], [6, 7, 8]]


def test_spectral_follows_two_long_lines():
    training = training_of([(step, side) for side in (0, 4) for step in range(15)])
    assert groups(labels_of("spectral", training, k=2)) == [[*range(15)], [*range(15, 30)]]


def test_rfm_runs_from_recent_frequent_big_spenders_to_their_opposite():
    rows = [(90, 1, 10), (5, 9, 500), (80, 8, 400), (3, 2, 20)]
    assert labels_of("rfm", training_of(rows, roles=ROLES)).tolist() == [3, 0, 1, 2]


def test_rfm_never_splits_a_tie():
    # The median falls among the six who ordered once, so the cut moves to just above them.
    rows = [(5, orders, 10) for orders in (1, 1, 1, 1, 1, 1, 2, 3)]
    assert labels_of("rfm", training_of(rows, roles=ROLES), k=2).tolist() == [1] * 6 + [0] * 2


@pytest.mark.parametrize(("k", "cells"), [((3, 8), 8), (5, 5), (27, 27), ((2, 125), 125)])
def test_rfm_takes_the_finest_grid_that_k_allows(k, cells):
    training = training_of(np.random.default_rng(0).random((3000, 3)), roles=ROLES)
    assert len(set(labels_of("rfm", training, k=k))) == cells


def test_rfm_names_the_role_that_is_missing():
    with pytest.raises(InputError, match="found none for frequency"):
        fitted("rfm", training_of(np.eye(3), roles=("recency", None, "spend")))
