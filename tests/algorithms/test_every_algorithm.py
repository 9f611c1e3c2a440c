"""What the later steps require of every algorithm."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from benchmarks import shapes
from segmill.errors import InputError
from segmill.model.algorithms.interface import NOISE, Training
from segmill.model.algorithms.registry import load_scorer
from tests.algorithms.fitting import fitted, training_of

NAMES = ["minibatch", "gmm", "kmedoids", "kmodes", "dbscan", "hdbscan", "spectral", "rfm", "zones"]
ROLES = ("recency", "frequency", "spend")
every = pytest.mark.parametrize("name", NAMES)


def three_columns(x):
    return Training(training_of(np.c_[x, x[:, 0] + x[:, 1]]).x, roles=ROLES)


@cache
def on_blobs(name):
    training = three_columns(shapes.blobs(600)[0])
    return training, *fitted(name, training, k=4, balance=name == "zones")


@every
def test_a_saved_scorer_scores_new_rows_alike_in_any_batch(name):
    _, _, scorer = on_blobs(name)
    loaded = load_scorer(json.loads(json.dumps(scorer.to_data(), allow_nan=False)))
    x = np.random.default_rng(1).normal(0, 5, (1000, 3)).astype(np.float32)
    whole, parts = scorer.assign(x), [loaded.assign(part) for part in np.split(x, [0, 1, 300])]
    assert np.array_equal(whole.labels, np.concatenate([part.labels for part in parts]))
    assert np.array_equal(whole.distances, np.concatenate([part.distances for part in parts]))
    assert np.array_equal(loaded.centres, scorer.centres)


@every
def test_a_row_gets_the_label_that_it_is_nearest_to(name):
    training, sweep, scorer = on_blobs(name)
    labels = scorer.assign(training.x).labels
    nearest = scorer.distances(training.x).argmin(axis=1)
    assert np.array_equal(labels[labels != NOISE], nearest[labels != NOISE])
    assert [candidate.k for candidate in sweep.candidates if candidate.chosen] == [scorer.k] == [4]
    assert len(sweep.stability) == 4


@every
def test_the_same_seed_gives_the_same_model(name):
    training, _, scorer = on_blobs(name)
    assert fitted(name, training, k=4, balance=name == "zones")[1].to_data() == scorer.to_data()


@pytest.mark.parametrize("name", ["gmm", "kmedoids", "kmodes", "zones"])
def test_a_refit_keeps_its_clusters_where_many_solutions_are_as_good(name):
    turns = np.linspace(0, 2 * np.pi, 600, endpoint=False)
    lengths = np.random.default_rng(0).uniform(0.9, 1.1, (600, 1))
    training = training_of(np.c_[np.cos(turns), np.sin(turns), 0 * turns] * lengths)
    for shift in (0, 100):
        previous = np.roll(np.arange(600, dtype=np.int32) // 200, shift)
        _, scorer = fitted(name, replace(training, previous=previous), k=3, balance=name == "zones")
        assert adjusted_rand_score(previous, scorer.assign(training.x).labels) > 0.8


@every
def test_too_few_distinct_rows_are_refused_for_a_fixed_k(name):
    with pytest.raises(InputError, match="only 2 distinct rows"):
        fitted(name, three_columns(np.tile([[0, 0], [1, 1]], (20, 1))), k=3)
    with pytest.raises(InputError, match="nothing to segment"):
        fitted(name, three_columns(np.ones((20, 2))))


@every
def test_a_range_narrows_to_the_distinct_rows(name):
    training = three_columns(np.tile([[0, 0], [1, 1]], (20, 1)))
    labels = fitted(name, training)[1].assign(training.x).labels
    assert adjusted_rand_score([0, 1] * 20, labels) == 1


@every
@settings(max_examples=12)
@given(st.lists(st.tuples(*[st.integers(0, 6)] * 2), max_size=30), st.integers(2, 5))
def test_no_label_is_empty_however_few_the_rows(name, rows, most):
    training = three_columns(np.array([(0, 1), (3, 2), *rows]))
    _, scorer = fitted(name, training, k=(2, most))
    scores = scorer.assign(training.x)
    assert set(scores.labels) - {NOISE} == set(range(scorer.k))
    assert np.isfinite(scores.distances).all()


def test_scoring_does_not_import_scikit_learn():
    saved = json.dumps([on_blobs(name)[2].to_data() for name in NAMES])
    script = """
import json, sys, numpy
from segmill.model.algorithms.registry import load_scorer
for data in json.load(sys.stdin):
    load_scorer(data).assign(numpy.zeros((1, 3), numpy.float32))
sys.exit("sklearn" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], input=saved, text=True).returncode == 0


def test_an_unknown_kind_of_model_is_refused():
    with pytest.raises(InputError, match="forest"):
        load_scorer({"kind": "forest"})
