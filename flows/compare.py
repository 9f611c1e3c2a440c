"""The DAG of a comparison: a night up to the fit, and then every suitable algorithm."""

from datetime import date

from segmill.errors import InputError
from segmill.job import Job
from segmill.model.algorithms.comparison import Comparison, compare
from segmill.runtime.progress import timed
from segmill.store.writer import workspace
from segmill.tasks.cluster import computing
from segmill.tasks.extract import extract_features, read_source
from segmill.tasks.fit import remove_outliers, standardize


def run_comparison(job: Job, as_of: date | None = None) -> Comparison:
    if job.source.kind == "locations":
        raise InputError("Zones have one algorithm, so there is nothing to compare.")
    with computing(job.compute), workspace(job) as scratch:
        feed = read_source(job, scratch, as_of)
        snapshot = extract_features(job, feed, as_of or feed.default_night(job), scratch)
        training_set = remove_outliers(job, snapshot, standardize(job, snapshot), None)
        with timed("compare algorithms"):
            return compare(training_set.training, training_set.settings)
