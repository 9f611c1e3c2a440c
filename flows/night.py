"""The DAG of one night. `segment.py` runs it as a tracked flow; anyone else just calls it."""

from datetime import date

from segmill.delivery.alerts import alerting
from segmill.errors import HeldError
from segmill.features.snapshot import Snapshot
from segmill.flows.calendar import default_night
from segmill.job import Job
from segmill.model.model import Model
from segmill.model.refit import reason_to_refit
from segmill.runtime.compiling import prepare_in_background
from segmill.runtime.progress import timing
from segmill.sources.source import OpenedSource
from segmill.store.baseline import Baseline, find_basis
from segmill.store.run import Run
from segmill.store.writer import Writer, workspace, writing
from segmill.tasks.cluster import computing
from segmill.tasks.deliver import delivering
from segmill.tasks.extract import check_feed, extract_features, read_source
from segmill.tasks.fit import fit, match_ids, remove_outliers, standardize, sweep_k
from segmill.tasks.publish import assign, check, name, profile, publish, show_in_prefect
from segmill.tasks.report import prove, report, tabulate


def run_job(job: Job, as_of: date | None = None, refit: bool = False) -> Run:
    """Segment every customer as of one night, and publish the result unless a check holds it."""
    prepare_in_background()
    with (
        alerting(job),
        delivering(job),
        computing(job.compute),
        timing(),
        workspace(job) as scratch,
    ):
        feed = read_source(job, scratch, as_of)
        night = as_of or default_night(job, feed)
        with writing(job, f"the run for {night}") as writer:
            return run_night(job, writer, feed, night, refit)


def run_night(
    job: Job,
    writer: Writer,
    feed: OpenedSource,
    night: date,
    refit: bool = False,
    in_series: bool = False,
) -> Run:
    basis = find_basis(writer.store, writer.manifest, night, in_series)
    snapshot = extract_features(job, feed, night, writer.scratch, basis.features, basis.earlier)
    inspection = check_feed(job, feed, snapshot, basis)

    why = reason_to_refit(job, snapshot, basis.model, refit, inspection.is_sound)
    model = fit_model(job, writer, snapshot, basis, why) if why else basis.model
    assert model

    sketch = name(job, snapshot, model)
    draft = assign(job, snapshot, basis, sketch, writer.scratch)
    profiled = profile(job, snapshot, sketch, draft.counts)
    proof = prove(job, feed, snapshot, basis, model, profiled, writer.scratch)
    checked = check(job, feed, basis, inspection, draft, profiled, proof)
    tabulate(job, feed, draft, profiled, checked)
    report(basis, draft, profiled, checked.run)
    run = publish(writer, draft, checked.run)
    show_in_prefect(run)
    if run.held_because:
        raise HeldError(run)
    return run


def fit_model(job: Job, writer: Writer, snapshot: Snapshot, basis: Baseline, why: str) -> Model:
    standardized = standardize(job, snapshot)
    training_set = remove_outliers(job, snapshot, standardized, basis.model)
    sweep = sweep_k(training_set)
    scorer = fit(training_set, sweep)
    return match_ids(job, writer, snapshot, basis, training_set, sweep, scorer, why)
