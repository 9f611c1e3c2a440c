import numpy as np
import pytest
from sklearn.cluster import KMeans as Peer
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from segmill.model.algorithms.kmeans.estimator import KMeans


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([KMeans()])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("settings", [{}, {"tol": 0}, {"tol": 0.01}, {"max_iter": 3}])
def test_a_given_start_ends_where_scikit_learn_does(settings):
    x = make_blobs(9000, 4, cluster_std=4, random_state=0)[0] + 1e6
    weights = np.random.default_rng(0).uniform(0, 2, len(x))
    ours, peer = (
        estimator(6, init=x[:6], n_init=1, **settings).fit(x, sample_weight=weights)
        for estimator in (KMeans, Peer)
    )
    assert np.array_equal(ours.labels_, peer.labels_)
    assert (ours.n_iter_, ours.inertia_) == (peer.n_iter_, pytest.approx(peer.inertia_))
    np.testing.assert_allclose(ours.transform(x[:50] - 1e6), peer.transform(x[:50] - 1e6))
    assert ours.score(x, sample_weight=weights) == pytest.approx(-peer.inertia_)


def test_a_few_remote_rows_among_many_get_their_cluster():
    x = np.random.default_rng(0).normal(size=(300_000, 2))
    x[7:9] += 5000
    for seed in range(3):
        assert sorted(np.bincount(KMeans(2, random_state=seed).fit_predict(x))) == [2, 299_998]


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_two_pairs_worked_by_hand(init):
    model = KMeans(2, init=init, n_init=4, random_state=0).fit([[0], [2], [10], [14]])
    assert (sorted(model.cluster_centers_[:, 0]), model.inertia_) == ([1, 12], 10)


def test_too_few_distinct_rows_warn():
    with pytest.warns(ConvergenceWarning, match="Found 2 distinct clusters, not 3"):
        KMeans(3).fit([[0], [0], [1], [1]])


@pytest.mark.parametrize(
    "bad",
    [
        {"n_clusters": 0},
        {"n_init": 0},
        {"max_iter": 0},
        {"tol": -1},
        {"init": "x"},
        {"init": [[1]]},
    ],
)
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        KMeans(**{"n_clusters": 2, **bad}).fit([[0], [1], [2]])


@pytest.mark.parametrize("weights", [[1, -1, 1], [1, np.nan, 1], [0, 0, 0], [1, 1]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        KMeans(2).fit([[0], [1], [2]], sample_weight=weights)
