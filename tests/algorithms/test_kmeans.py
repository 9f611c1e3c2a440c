import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans as Peer

from benchmarks.optimum import LOWEST, excess
from segmill.errors import InputError
from segmill.job import ModelSettings
from segmill.model.algorithms.centroids import Centroids
from segmill.model.algorithms.interface import Training
from segmill.model.algorithms.kmeans import algorithm
from segmill.model.algorithms.kmeans.lloyd import Points, lloyd, plus_plus
from segmill.model.algorithms.kmeans.search import breathe
from segmill.runtime import machine


def overlapping(n, d, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(n, d)) + rng.normal(size=(6, d))[rng.integers(6, size=n)]).astype("f4")


def squared_distances(x, centres):
    return sum(np.square(x[:, j, None].astype("f8") - centres[:, j]) for j in range(x.shape[1]))


def fitted(x, k, **training):
    training, settings = Training(np.array(x, "f4"), **training), ModelSettings(k=k)
    sweep = algorithm.sweep(training, settings)
    return algorithm.fit(training, settings, sweep), sweep


def test_four_points_worked_by_hand():
    x = np.array([[0, 0], [0.5, 0], [0.5, 1], [1, 1]], "f4")
    found = lloyd(Points(x, np.array([3.0, 1, 1, 3])), x[[0, 3]])
    assert found.labels.tolist() == [0, 0, 1, 1]
    assert found.centres.tolist() == [[0.125, 0], [0.875, 1]]
    assert found.inertia == 0.375


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("n", "d", "k"), [(7, 1, 2), (65, 3, 5), (20_001, 10, 8), (1500, 200, 7), (3000, 4, 120)]
)
def test_the_same_start_gives_scikit_learns_result(n, d, k, weighted):
    x = overlapping(n, d)
    weights = np.random.default_rng(1).uniform(0.1, 5, n) if weighted else None
    peer = Peer(k, init=x[:k], n_init=1, tol=0).fit(x.astype("f8"), sample_weight=weights)
    found = lloyd(Points(x, weights), x[:k])
    assert np.array_equal(found.labels, peer.labels_)
    assert found.inertia == pytest.approx(peer.inertia_, rel=1e-10)
    assert found.iterations == peer.n_iter_


@given(st.integers(0, 10**6), st.integers(1, 12), st.sampled_from([1e-25, 1, 1e4, 1e18]))
def test_a_step_is_exact_for_rows_on_the_border_between_centres(seed, d, scale):
    rng = np.random.default_rng(seed)
    centres = (rng.normal(size=(3, d)) + rng.choice([0, 1000], (3, 1))) * scale
    border = centres[rng.integers(3, size=(2, 200))].mean(axis=0)
    border *= 1 + 1e-7 * rng.normal(size=border.shape)
    x = np.vstack([centres.repeat(500, axis=0), border]).astype("f4")
    labels = squared_distances(x, centres).argmin(axis=1)
    expected = [x[labels == label].mean(axis=0, dtype="f8") for label in range(3)]
    np.testing.assert_allclose(lloyd(Points(x), centres, max_iter=1).centres, expected, rtol=1e-11)


def test_an_empty_cluster_takes_the_farthest_row():
    found = lloyd(Points(np.array([[0], [1], [2], [10]], "f4")), np.array([[1], [100]]))
    assert found.centres.tolist() == [[1], [10]]


@given(st.integers(0, 10**6), st.integers(1, 9), st.integers(1, 5))
def test_no_cluster_ends_empty_from_the_worst_start(seed, k, max_iter):
    x = np.random.default_rng(seed).permutation(np.arange(100) ** 2 % 19).astype("f4")[:, None]
    assert len(set(lloyd(Points(x), np.full((k, 1), 50), max_iter).labels)) == k


def test_seeds_reach_every_remote_group_and_no_weightless_row():
    x = np.repeat([0, 100, 200, 900], [500, 5, 5, 5]).astype("f4")[:, None]
    rows = Points(x, (x[:, 0] < 900) * 1.0)
    for seed in range(10):
        assert sorted(plus_plus(rows, 3, np.random.default_rng(seed))[:, 0]) == [0, 100, 200]


def test_breathing_leaves_a_local_optimum():
    rows = Points(np.array([[0], [2], [100], [102], [120], [122]], "f4"))
    stuck = lloyd(rows, np.array([[0], [2], [111]]))
    assert stuck.inertia == 404
    assert breathe(rows, stuck, np.random.default_rng(0)).inertia == 6


@pytest.mark.parametrize("name", LOWEST)
def test_the_lowest_known_error_is_reached(public_data, name):
    assert abs(excess(public_data / "benchmarks", name, seed=0)) < 0.001


@pytest.mark.parametrize("k", [12, (2, 6)])
def test_threads_change_nothing(monkeypatch, k):
    x, results = overlapping(100_000, 16), []
    for threads in (1, 3):
        monkeypatch.setattr(machine, "threads", lambda threads=threads: threads)
        model, sweep = fitted(x, k)
        results.append((model.to_data(), sweep.candidates, sweep.stability))
    assert results[0] == results[1]


@given(st.integers(0, 10**6), st.integers(3, 25), st.integers(1, 3))
def test_tiny_and_repetitive_inputs_leave_no_segment_empty(seed, n, d):
    x = np.random.default_rng(seed).integers(3, size=(n, d)).astype("f4")
    x[0], x[1] = 0, 1
    model, sweep = fitted(x, (3, 5))
    assert set(model.assign(x).labels) == set(range(model.k))
    assert [row.k for row in sweep.candidates if row.chosen] == [model.k] == [len(sweep.stability)]
    assert np.isfinite([[c.silhouette, c.davies_bouldin, c.score] for c in sweep.candidates]).all()


def test_rare_distinct_rows_are_found_beyond_the_sample():
    x = np.zeros((60_000, 1))
    x[[5, 50_000], 0] = 1, 2
    assert sorted(fitted(x, 3)[0].centres[:, 0]) == [0, 1, 2]


def test_too_few_distinct_rows_narrow_a_range_and_refuse_a_fixed_k():
    x = [[0.0], [-0.0], [1], [1]]
    assert fitted(x, (3, 8))[0].k == 2
    with pytest.raises(InputError, match="k = 3, but there are only 2 distinct rows"):
        fitted(x, 3)
    for nothing in (x[:2], np.empty((0, 1))):
        with pytest.raises(InputError, match="nothing to segment"):
            fitted(nothing, (3, 8))


def test_weights_pull_the_centres():
    model, _ = fitted([[0], [4], [100], [900]], 2, weights=np.array([3.0, 1, 1, 0]))
    assert sorted(model.centres[:, 0]) == [1, 100]


@pytest.mark.parametrize(("width", "axis_cut"), [(1.003, 1), (1.2, 0)])
def test_the_previous_solution_wins_a_near_tie_only(width, axis_cut):
    corners = np.repeat([[-1, -1], [-1, 1], [1, -1], [1, 1]], 50, axis=0)
    model, _ = fitted(corners * [width, 1], 2, previous=(corners[:, 1] > 0).astype("i4"))
    assert np.ptp(model.centres, axis=0).argmax() == axis_cut


@given(st.integers(0, 10**6), st.integers(0, 70), st.sampled_from([1, 1e-20, 1e15, 1e30]))
def test_assign_is_the_float64_argmin_with_the_lowest_label_on_ties(seed, n, scale):
    rng = np.random.default_rng(seed)
    centres = rng.integers(-2, 3, (7, 9)) / rng.choice([1, 3])
    x = (rng.integers(-2, 3, (n, 9)) * rng.choice([1, scale], (n, 9))).astype("f4")
    expected, scores = squared_distances(x, centres), Centroids(centres).assign(x)
    assert np.array_equal(scores.labels, expected.argmin(axis=1))
    assert np.array_equal(scores.distances, np.sqrt(expected.min(axis=1)).astype("f4"))


@pytest.mark.parametrize(
    ("settings", "label", "distance"),
    [({}, 0, 5), ({"metric": "manhattan"}, 1, 6), ({"offsets": [9, -3]}, 1, 6)],
)
def test_metric_and_offsets_survive_saving(settings, label, distance):
    saved = json.dumps(Centroids([[3, -4], [6, 0]], **settings).to_data())
    model, x = Centroids.from_data(json.loads(saved)), np.zeros((1, 2), "f4")
    scores = model.assign(x)
    assert (scores.labels[0], scores.distances[0]) == (label, distance)
    assert model.distances(x).argmin() == label


def test_rows_of_another_width_are_refused():
    with pytest.raises(ValueError, match="rows of 2 values"):
        Centroids([[0, 0]]).assign(np.zeros((1, 3), "f4"))


def test_a_cpu_without_avx_agrees(tmp_path):
    x = overlapping(1001, 5)
    np.save(tmp_path / "x.npy", x)
    script = (
        "import sys, numpy; from segmill.model.algorithms.kmeans.lloyd import TILE, Points, lloyd;"
        "x = numpy.load(sys.argv[1]);"
        "print(lloyd(Points(x), x[:7]).centres.tolist(), TILE)"
    )
    generic = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", script, tmp_path / "x.npy"]
    printed = subprocess.check_output(command, env=generic, text=True)
    assert printed == f"{lloyd(Points(x), x[:7]).centres.tolist()} 16\n"
