"""Other algorithms find the planted groups that k-means misses."""

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

from benchmarks import make_inputs, shapes
from segmill.errors import InputError
from segmill.features.feature import Feature
from segmill.job import Features, ModelSettings
from segmill.model.algorithms.comparison import compare
from segmill.model.algorithms.exemplars import MAX_POINTS
from segmill.model.algorithms.interface import NOISE
from segmill.model.algorithms.misfit import fits_badly
from segmill.model.preprocessing import learn_preprocessing
from tests.algorithms.fitting import fitted, labels_of, matrix, one_hot, standardized, training_of

BY_GAPS = ["dbscan", "hdbscan", "spectral"]


@pytest.mark.parametrize("name", BY_GAPS)
@pytest.mark.parametrize(
    ("shape", "rows"), [(shapes.rings, 1000), (shapes.crescents, 1000), (shapes.crescents, 40_000)]
)
def test_curved_groups_are_found_and_recognised_in_new_rows(name, shape, rows):
    _, scorer = fitted(name, training_of(shape(rows)[0]), k=2)
    unseen, planted = shape(seed=1)
    assert adjusted_rand_score(planted, scorer.assign(matrix(unseen)).labels) >= 0.95
    assert len(scorer.to_data()["points"]) <= MAX_POINTS


@pytest.mark.parametrize("name", [*BY_GAPS, "gmm", "kmedoids", "kmodes", "minibatch"])
def test_the_planted_k_is_chosen(name):
    sweep, scorer = fitted(name, standardized(shapes.blobs(600)[0]))
    assert scorer.k == 4
    assert sweep.clear_groups


@pytest.mark.parametrize("name", [*BY_GAPS, "gmm", "kmedoids"])
def test_a_continuum_is_not_called_clear(name):
    assert not fitted(name, standardized(shapes.continuum(800)[0]))[0].clear_groups


def test_gmm_finds_long_parallel_groups():
    rng = np.random.default_rng(0)
    planted = rng.integers(3, size=1500)
    x = np.c_[rng.normal(0, 8, 1500), rng.normal(3 * planted, 0.35)] @ [[0.8, 0.6], [-0.6, 0.8]]
    assert adjusted_rand_score(planted, labels_of("gmm", standardized(x), k=3)) >= 0.95


def test_gmm_takes_more_columns_than_rows():
    planted = np.arange(40) % 2
    x = np.random.default_rng(0).normal(3 * planted[:, None], size=(40, 60))
    assert adjusted_rand_score(planted, labels_of("gmm", training_of(x), k=2)) == 1


def test_a_given_radius_gives_nearly_scikit_learn_s_labels():
    x = matrix(
        np.vstack([shapes.crescents()[0], np.random.default_rng(0).uniform(-2, 3, (150, 2))])
    )
    labels = labels_of("dbscan", training_of(x), radius=0.12, min_size=8)
    expected = DBSCAN(0.12, min_samples=8).fit_predict(x)
    assert np.mean((labels == NOISE) == (expected == NOISE)) >= 0.99
    assert adjusted_rand_score(expected, labels) >= 0.98


def test_ten_far_rows_take_a_segment_from_kmeans_but_not_from_kmedoids():
    x, planted = shapes.blobs_and_strays()
    assert sorted(np.bincount(labels_of("kmeans", training_of(x), k=2))) == [10, 2000]
    assert adjusted_rand_score(planted[:-10], labels_of("kmedoids", training_of(x), k=2)[:-10]) == 1


def test_kmodes_finds_planted_categories():
    codes, planted = shapes.categories()
    assert adjusted_rand_score(planted, labels_of("kmodes", one_hot(codes))) >= 0.95


@pytest.mark.parametrize(
    ("data", "name", "least"),
    [(data, name, 0.95) for data in ("chainlink", "lsun", "target") for name in BY_GAPS]
    + [("engytime", "gmm", 0.8)],
)
def test_public_benchmarks(public_data, data, name, least):
    frame = pq.read_table(public_data / "benchmarks" / f"{data}.parquet").to_pandas()
    training = standardized(frame.filter(like="x").to_numpy())
    labels = labels_of(name, training, k=frame.label.nunique())
    assert adjusted_rand_score(frame.label, labels) >= least


@pytest.mark.parametrize("k", [3, 8])
@pytest.mark.parametrize(
    ("shape", "is_bad"),
    [
        (shapes.rings, True),
        (shapes.crescents, True),
        (shapes.stretched, True),
        (shapes.blobs, False),
        (shapes.continuum, False),
    ],
)
def test_a_bad_fit_is_noticed(shape, is_bad, k):
    training = standardized(shape()[0])
    assert bool(fits_badly(training.x, labels_of("kmeans", training, k=k))) == is_bad


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("columns", [range(1, 11), (1, 3, 7)])
def test_ordinary_customers_raise_no_alarm(seed, columns):
    table = make_inputs.customers(np.random.default_rng(seed), 0, 3000).select(list(columns))
    values = table.to_pandas().to_numpy(float)
    features = [Feature(name, name) for name in table.column_names]
    x, _ = learn_preprocessing(values, features, Features()).apply(values)
    assert fits_badly(x, labels_of("kmeans", training_of(x), k=5)) is None


@pytest.mark.parametrize(
    ("shape", "remedies", "k"),
    [
        (shapes.rings, BY_GAPS, 2),
        (shapes.crescents, BY_GAPS, 2),
        (shapes.stretched, ["gmm"], 3),
        (shapes.blobs, ["kmeans"], 4),
    ],
)
def test_compare_recommends_an_algorithm_that_finds_the_groups(shape, remedies, k):
    recommended = compare(standardized(shape(600)[0]), ModelSettings()).recommended
    assert recommended.algorithm in remedies
    assert recommended.k == k


def test_compare_recommends_kmeans_for_a_continuum_and_says_so():
    comparison = compare(standardized(shapes.continuum(600)[0]), ModelSettings(algorithm="gmm"))
    assert comparison.recommended.algorithm == "kmeans"
    assert "continuum" in comparison.reason
    assert (comparison.entries[0].algorithm, comparison.entries[0].agreement) == ("gmm", 1)


def test_compare_recommends_kmodes_for_categories():
    recommended = compare(one_hot(shapes.categories(400)[0]), ModelSettings()).recommended
    assert (recommended.algorithm, recommended.k) == ("kmodes", 3)


def test_compare_goes_on_when_one_algorithm_cannot_run():
    settings = ModelSettings(algorithm="rfm", k=2)
    rfm, kmeans, *_ = compare(training_of([0, 1, 2, 20, 21, 22, 23, 24, 25]), settings).entries
    assert "recency" in rfm.problem
    assert (kmeans.k, kmeans.balance, kmeans.noise_share, kmeans.agreement) == (2, 0.5, 0, None)


def test_compare_refuses_data_that_nothing_can_segment():
    with pytest.raises(InputError, match="nothing to segment"):
        compare(training_of([1, 1, 1]), ModelSettings())
