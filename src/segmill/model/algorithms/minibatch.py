"""Mini-batch k-means. It has k-means' objective, so k-means' rule chooses k."""

import numpy as np
from sklearn.cluster import MiniBatchKMeans

from segmill.job import ModelSettings
from segmill.model.algorithms.centroids import Centroids
from segmill.model.algorithms.interface import Sweep, Training
from segmill.model.algorithms.kmeans.algorithm import sweep
from segmill.model.algorithms.kmeans.lloyd import means

__all__ = ["fit", "sweep"]


def fit(training: Training, settings: ModelSettings, sweep: Sweep) -> Centroids:
    start = means(training.x, sweep.labels, training.weights)
    model = MiniBatchKMeans(
        len(start),
        init=start,
        n_init=1,
        batch_size=4096,
        # Moving a small segment's centre at random would undo the sweep's work.
        reassignment_ratio=0,
        compute_labels=False,
        random_state=settings.seed,
    ).fit(training.x, sample_weight=training.weights)
    labels = Centroids(model.cluster_centers_).assign(training.x).labels
    return Centroids(model.cluster_centers_[np.unique(labels)])
