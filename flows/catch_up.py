"""What an ordinary run does before its own night, so that a mended source needs no person.

It computes the nights that were held, failed or missed, and redoes those that were published on
missing or broken rows. The oldest comes first, so history is one unbroken line, and a run that is
killed leaves the rest to the next.
"""

from collections.abc import Callable
from datetime import date
from pathlib import Path

from segmill.checks.comparison import Comparison
from segmill.checks.orders import compare_orders
from segmill.checks.repairs import is_mended, stale_nights
from segmill.delivery.alerts import warn
from segmill.errors import HeldError, InputError, TooEarlyError
from segmill.features.joining import require_known_past
from segmill.flows.calendar import missed_nights, overtaken_nights
from segmill.flows.series import each_night
from segmill.job import Job
from segmill.sources.source import OpenedSource
from segmill.store.changing import change
from segmill.store.computable import can_recompute
from segmill.store.manifest import Manifest
from segmill.store.run import Run
from segmill.store.store import Store
from segmill.store.writer import Writer
from segmill.tasks.step import step

MOST_NIGHTS = 92


def catch_up(
    job: Job, source: OpenedSource, night: date, scratch: Path, run_night: Callable[..., Run]
) -> None:
    def plan(_: Writer | None = None) -> tuple[Manifest, list[date]]:
        store = Store.of(job)
        manifest = store.manifest()
        latest = manifest.current
        if not (manifest.runs and can_recompute(job)) or (latest and night < latest.as_of):
            return manifest, []
        comparison = Comparison.of(store, manifest, latest, job.source, night)
        return manifest, find_nights_to_catch_up(job, source, comparison, scratch)

    try:
        manifest, nights = plan()
    except InputError:
        # The latest run may be damaged, and only the store's writer can repair it.
        manifest, nights = change(job, "a repair", plan, night)
    if not nights:
        return

    def compute(each: date, own: OpenedSource, writer: Writer) -> str:
        published = manifest.night(each)
        if writer.manifest.night(each) not in (None, published):
            return "done meanwhile"
        try:
            run_night(job, writer, own, each, in_series=True)
        except TooEarlyError:
            return "no longer in the source"
        except HeldError as held:
            if not manifest.current or each > manifest.current.as_of:
                raise
            warn(f"The night of {each} is still held. {held.run.held_because}")
            return "held"
        return "redone" if published else "caught up"

    try:
        require_known_past(source.joined, job.features)
        each_night(job, source, nights, compute)
    except (HeldError, InputError) as error:
        # The nights after it would end in the same way. Tonight is judged by itself.
        warn(f"Could not catch up on earlier nights. {error}")


@step
def find_nights_to_catch_up(
    job: Job, source: OpenedSource, comparison: Comparison, scratch: Path
) -> list[date]:
    """There are none while the source is still broken."""
    run_nights = comparison.state.run_nights if comparison.state else ()
    nights = missed_nights(comparison.manifest, run_nights, comparison.as_of)
    if job.source.kind == "orders":
        orders = compare_orders(source, comparison, job.checks, job.features.window_days, scratch)
        earlier = (*stale_nights(orders, MOST_NIGHTS + 1), *overtaken_nights(comparison.manifest))
        nights = sorted({*earlier, *nights})
        if nights and not is_mended(orders, scratch):
            return []
    if left := nights[:-MOST_NIGHTS]:
        warn(
            f"One run catches up on at most {MOST_NIGHTS} nights. "
            f"For those up to {left[-1]}, use `segmill backfill --force`."
        )
    return nights[-MOST_NIGHTS:]
