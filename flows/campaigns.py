"""The DAGs that list customers for a campaign, and measure what it did."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path

from segmill.campaigns.design import DEFAULT_DAYS
from segmill.campaigns.lift import Lift, measure_lift
from segmill.delivery.audience import Audience
from segmill.delivery.export import Exported, export
from segmill.errors import InputError
from segmill.features.spec import FeatureSpec
from segmill.job import Job
from segmill.runtime import machine
from segmill.store.campaigns import find_campaign, save_results
from segmill.store.changing import change
from segmill.store.store import Store
from segmill.store.writer import workspace
from segmill.tasks.cluster import computing
from segmill.tasks.deliver import delivering, prefect_blocks
from segmill.tasks.extract import read_source
from segmill.tasks.step import guarded, step


def run_export(
    job: Job,
    path: Path,
    audience: Audience,
    run: str | None = None,
    control: float | None = None,
    campaign: str | None = None,
) -> Exported:
    with (
        nullcontext() if campaign is None else delivering(job),
        machine.configured(job.compute),
        prefect_blocks(),
        guarded("export"),
    ):
        return export(job, path, audience, run, control, campaign)


def run_lift(job: Job, name: str, days: int | None = None) -> Lift:
    """The result replaces the campaign's rows in `campaign_results`."""
    store, days = Store.of(job), DEFAULT_DAYS if days is None else days
    campaign = find_campaign(store.manifest(), name)
    if not 1 <= days <= 3_650:
        raise InputError("The period of a campaign is from 1 to 3,650 days.")
    with delivering(job), computing(job.compute), workspace(job) as scratch:
        source = read_source(job, scratch, None)
        lift = step(measure_lift)(store, campaign, source, FeatureSpec.of(job), days, scratch)
        change(
            job,
            "a campaign's results",
            partial(save_results, campaign=campaign, rows=[*lift.rows()]),
        )
    return lift
