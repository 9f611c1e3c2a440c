import numpy as np

from segmill.job import ModelSettings
from segmill.model.algorithms.interface import Training
from segmill.model.algorithms.registry import algorithm


def matrix(rows):
    return np.array(rows, np.float32, order="C").reshape(len(rows), -1)


def training_of(rows, **parts):
    return Training(matrix(rows), **parts)


def standardized(x):
    return training_of((x - x.mean(axis=0)) / x.std(axis=0))


def one_hot(codes, numbers=None):
    """A category for each column of codes, and then any numbers."""
    levels = np.max(codes) + 1
    x = np.eye(levels)[np.array(codes)].reshape(len(codes), -1) * 0.5**0.5
    spans = tuple(slice(start, start + levels) for start in range(0, x.shape[1], levels))
    return training_of(x if numbers is None else np.c_[x, numbers], categories=spans)


def fitted(name, training, **settings):
    method, settings = algorithm(name), ModelSettings(**settings)
    sweep = method.sweep(training, settings)
    return sweep, method.fit(training, settings, sweep)


def labels_of(name, training, **settings):
    return fitted(name, training, **settings)[1].assign(training.x).labels
