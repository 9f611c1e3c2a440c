"""The DAG of a comparison: a night up to the fit, and then every suitable algorithm."""

from datetime import date

from segmill.errors import InputError
from segmill.features.spec import FeatureSpec
from segmill.forecast.forecast import with_forecast
from segmill.job import Job
from segmill.model.algorithms.comparison import Comparison, compare
from segmill.runtime.progress import timed
from segmill.store.writer import workspace
from segmill.tasks.cluster import computing
from segmill.tasks.extract import extract_features, read_source, take_snapshot, update_history
from segmill.tasks.fit import prepare_training_set
from segmill.tasks.forecast import learn_forecast


def run_comparison(job: Job, as_of: date | None = None) -> Comparison:
    if job.source.kind == "locations":
        raise InputError("Zones have one algorithm, so there is nothing to compare.")
    with computing(job.compute), workspace(job) as scratch:
        source = read_source(job, scratch, as_of)
        night = as_of or source.default_night()
        spec = FeatureSpec.of(job)
        history = update_history(source, spec, night, scratch, scratch, None)
        spec = with_forecast(spec, learn_forecast(history, job.forecast))
        snapshot = take_snapshot(extract_features(source, spec, night, scratch, history))
        training_set = prepare_training_set(snapshot, job.model)
        with timed("compare algorithms"):
            return compare(training_set.training, training_set.settings)
