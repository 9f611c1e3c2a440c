"""The DAG of one night. `segment.py` runs it as a tracked flow; anyone else just calls it."""

from collections.abc import Mapping
from datetime import date
from functools import partial
from pathlib import Path

from segmill.delivery.alerts import alerting, warn
from segmill.errors import HeldError
from segmill.features.snapshot import Snapshot
from segmill.flows.calendar import default_night
from segmill.flows.catch_up import catch_up
from segmill.flows.model import (
    feature_spec,
    model_settings,
    next_model,
    overrides,
    renumbered_model,
)
from segmill.forecast.forecast import with_forecast
from segmill.job import Job
from segmill.model.refit import reason_to_refit
from segmill.model.rescaling import deferring_forecast
from segmill.runtime.progress import timing
from segmill.sources.source import OpenedSource
from segmill.store.baseline import Baseline, find_baseline
from segmill.store.changing import change, prepare
from segmill.store.computable import require_computable, require_large_enough
from segmill.store.groups import with_own_segments
from segmill.store.named_model import remember, with_named_model
from segmill.store.run import Run
from segmill.store.staging import StagedRun
from segmill.store.writer import Writer, workspace
from segmill.tasks.artifacts import show_in_prefect
from segmill.tasks.cluster import computing
from segmill.tasks.deliver import delivering
from segmill.tasks.extract import (
    check_source,
    extract_features,
    read_source,
    take_snapshot,
    update_history,
)
from segmill.tasks.fit import rescale
from segmill.tasks.forecast import learn_forecast
from segmill.tasks.publish import check_segments, preview, publish, report, write_tables
from segmill.tasks.segment import assign, backtest, count_migrations, name_segments, profile


def run_job(
    job: Job, as_of: date | None = None, refit: bool = False, source: OpenedSource | None = None
) -> Run:
    """Segment every customer as of one night, and publish the result unless a check holds it."""
    with (
        alerting(job),
        delivering(job),
        computing(job.compute),
        timing(),
        workspace(job) as scratch,
    ):
        prepare(job)
        source = source or read_source(job, scratch, as_of)
        night = as_of or default_night(job, source)
        catch_up(job, source, night, scratch, run_night)
        compute = partial(run_night, job, source=source, night=night, refit=refit)
        return change(job, f"the run for {night}", compute, night)


def run_night(
    job: Job,
    writer: Writer,
    source: OpenedSource,
    night: date,
    *,
    refit: bool = False,
    in_series: bool = False,
    is_preview: bool = False,
    new_ids: Mapping[int, int] | None = None,
) -> Run:
    """With `new_ids`, a published night is written again with its segments under those ids."""
    require_computable(job, writer, source, night)
    settings = model_settings(job := with_own_segments(job))
    baseline = find_baseline(writer.store, writer.manifest, night, settings, in_series)
    baseline = with_named_model(baseline, job)

    snapshot = _snapshot(job, source, night, baseline, writer.scratch)
    require_large_enough(job, snapshot.customers, baseline.entry)
    checked = check_source(snapshot, baseline, job.checks)
    baseline = baseline.with_model(rescale(baseline.model, snapshot, job.model))
    if new_ids:
        model = renumbered_model(writer, baseline, new_ids)
    else:
        why = reason_to_refit(snapshot, baseline.model, settings, job.model, refit, checked.passed)
        if not (refit or baseline.changed_settings):
            snapshot = deferring_forecast(snapshot, baseline.replaced_model or baseline.model)
        model = next_model(job, writer, snapshot, baseline, why)

    stickiness = job.model.stickiness
    sample = name_segments(snapshot, model, overrides(job, model), stickiness)
    assignments = assign(sample, baseline, stickiness)
    profiles = profile(assignments)
    migrations = count_migrations(assignments, baseline)
    tested = backtest(profiles, baseline, job.model)
    checks = check_segments(checked, migrations, baseline, job.checks)
    tables = write_tables(job, profiles, migrations, checks, tested)
    if is_preview:
        return publish(writer, report(preview(tables, baseline), sample, baseline, stickiness))
    run = publish(writer, report(tables, sample, baseline, stickiness))

    show_in_prefect(job, run)
    if run.held_because:
        raise HeldError(run)
    remember(job, sample.model)
    if run.warnings:
        warn(f"The night of {night} is published, but looks unusual. {run.warnings}")
    return run


def _snapshot(
    job: Job, source: OpenedSource, night: date, baseline: Baseline, scratch: Path
) -> Snapshot:
    spec, run_folder = feature_spec(job, *baseline.models), StagedRun.folder_in(scratch)
    history = update_history(source, spec, night, scratch, run_folder, baseline.folder)
    earlier = baseline.run.forecast if baseline.run else None
    spec = with_forecast(spec, learn_forecast(history, job.forecast, earlier))
    return take_snapshot(extract_features(source, spec, night, scratch, history))
