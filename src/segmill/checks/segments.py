"""The checks on a night's segments, once everyone is assigned."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from segmill.checks.source import SourceChecks, as_warning
from segmill.checks.state import CheckState
from segmill.job import Checks
from segmill.runtime import database
from segmill.segments.migrations import Migrations
from segmill.store.baseline import Baseline
from segmill.store.run import Check, CheckResults

LASTING_DAYS = 7
"""A slump lasts for weeks. It is reported on its first night, and again only after such a pause."""
SINGLE_EVENTS = {"largest_amount", "repaired_days", "row_count"}


def check_segments(
    source: SourceChecks, migrations: Migrations, baseline: Baseline, limits: Checks
) -> CheckResults:
    """Completes the night's checks, and stages what later nights will compare with."""
    checks = (*source.checks, *_movement(source, migrations, baseline, limits))
    _final_state(source, checks).write(migrations.assignments.staged.folder)
    as_of, warned = source.state.as_of, source.state.warned
    reported = {name for name, night in warned.items() if 0 < (as_of - night).days <= LASTING_DAYS}
    reported -= SINGLE_EVENTS
    checks = tuple(
        replace(c, warning=False, is_lasting=True) if c.warning and c.name in reported else c
        for c in checks
    )
    return CheckResults(
        checks, source.last_row_day, source.distributions, source.digest, source.changed_on
    )


def _movement(
    source: SourceChecks, migrations: Migrations, baseline: Baseline, limits: Checks
) -> Iterator[Check]:
    snapshot, previous = migrations.assignments.sample.snapshot, baseline.previous
    earlier = source.earlier
    if not (previous and earlier and snapshot.features.id_column) or baseline.changed_settings:
        return
    # A night that is run again is compared with its own last run, and migrates from the one before.
    earlier = replace(earlier, days_apart=replace(source.comparison, entry=previous).days_apart)
    before = max(migrations.customers("moved", "departed", "stayed"), 1)
    share = (migrations.moved_by_behaviour + migrations.customers("departed")) / before
    limit = limits.max_moved + earlier.slack(snapshot) + 2 / before**0.5
    message = f"{share:.1%} of the customers of {previous.as_of} changed segment or left."
    check = Check.at_most("customers_moved", share, limit, message)
    holds = not snapshot.features.computed or "max_moved" in limits.model_fields_set
    if not check.passed and (not holds or _were_accepted(source, migrations, baseline, limit)):
        check = as_warning(check)
    yield check


def _were_accepted(
    source: SourceChecks, migrations: Migrations, baseline: Baseline, limit: float
) -> bool:
    """Whether segments are as in the night's own last run, or as before an accepted change."""
    staged = migrations.assignments.staged
    entries = [entry for entry, _ in source.comparison.before_accepted()]
    if baseline.entry and baseline.entry != baseline.previous:
        entries.append(baseline.entry)
    for entry in (entry for entry in entries if "assignments" in entry.tables):
        before, after = (
            baseline.store.relation("assignments", entry),
            staged.relation("assignments"),
        )
        query = database.render("checks/same_segment", before=before, after=after)
        with database.connect(staged.folder.parent) as connection:
            [(stayed,)] = connection.execute(query).fetchall()
        if 1 - stayed <= limit:
            return True
    return False


def _final_state(source: SourceChecks, checks: Sequence[Check]) -> CheckState:
    """It is only read if the run is published, and so it treats whatever failed as accepted."""
    state, entry = source.state, source.comparison.entry
    failed = {check.name for check in checks if not check.passed}
    if "freshness" in failed:
        state = replace(state, accepted_quiet=state.as_of)
    if entry and failed - {"freshness"}:
        state = replace(state, before_accepted={**state.before_accepted, entry.run_id: state.as_of})
    warned = {check.name: state.as_of for check in checks if check.warning}
    return replace(state, failed=tuple(sorted(failed)), warned=state.warned | warned)
