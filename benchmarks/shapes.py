"""Data with planted groups, each in a shape that calls for a different algorithm."""

import numpy as np
from sklearn.datasets import make_blobs, make_circles, make_moons


def rings(n=1500, seed=0):
    return make_circles(n, factor=0.5, noise=0.05, random_state=seed)


def crescents(n=1500, seed=0):
    return make_moons(n, noise=0.06, random_state=seed)


def stretched(n=1500, seed=0):
    x, planted = make_blobs(n, centers=[(-9, -5.5), (-4.5, 0), (2, 0.5)], random_state=seed)
    return x @ np.array([[0.6, -0.6], [-0.4, 0.8]]), planted


def blobs(n=1500, seed=0):
    return make_blobs(n, centers=[(0, 0), (8, 0), (0, 8), (8, 8)], random_state=seed)


def continuum(n=1500, seed=0):
    rng = np.random.default_rng(seed)
    return rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], n), np.zeros(n, int)


def blobs_and_strays(seed=0):
    """Two blobs of 1,000 points, and ten points far away whose planted group is -1."""
    x, planted = make_blobs([1000, 1000], centers=[(0, 0), (6, 6)], random_state=seed)
    strays = np.random.default_rng(seed).uniform(150, 200, (10, 2))
    return np.vstack([x, strays]), np.r_[planted, [-1] * 10]


def categories(n=1500, seed=0):
    """Eight answers from 0 to 3. Each group has its own, and 15% are replaced at random."""
    rng = np.random.default_rng(seed)
    planted = rng.integers(3, size=n)
    usual = (np.arange(3)[:, None] + np.arange(8)) % 4
    return np.where(
        rng.random((n, 8)) < 0.15, rng.integers(4, size=(n, 8)), usual[planted]
    ), planted
