"""The checks on a night's segments, once everyone is assigned."""

from dataclasses import replace

from segmill.checks.source import slack
from segmill.job import Checks
from segmill.segments.migrations import Migrations
from segmill.store.baseline import Baseline
from segmill.store.run import Check, CheckResults


def check_segments(
    results: CheckResults, migrations: Migrations, baseline: Baseline, limits: Checks
) -> CheckResults:
    sample, previous = migrations.assignments.sample, baseline.previous
    if not (previous and sample.snapshot.features.id_column) or baseline.changed_settings:
        return replace(results)
    before = migrations.customers("moved", "departed", "stayed")
    share = migrations.customers("moved", "departed") / before
    limit = limits.max_moved + slack(sample.snapshot, previous.as_of) + 2 / before**0.5
    if sample.model.version != previous.model_version:
        # What a refit itself relabelled says nothing about the feed.
        limit += sample.model.relabelled
    message = f"{share:.1%} of the customers of {previous.as_of} changed segment or left."
    moved = Check.at_most("customers_moved", share, limit, message)
    return replace(results, checks=(*results.checks, moved))
