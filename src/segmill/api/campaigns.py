"""Lists and campaigns from Python."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from segmill.api.jobs import JobLike, as_job, in_full
from segmill.campaigns.lift import Lift
from segmill.delivery.audience import Audience
from segmill.delivery.export import Exported
from segmill.flows.campaigns import run_export, run_lift
from segmill.job import parse_night


def export(
    job: JobLike,
    output: Path | str,
    *,
    segments: Sequence[int | str] | int | str = (),
    moved_from: int | str | None = None,
    moved_to: int | str | None = None,
    since: date | str | None = None,
    any_cause: bool = False,
    columns: Sequence[str] | str = (),
    where: str | None = None,
    top: int | None = None,
    by: str | None = None,
    run: str | date | None = None,
    control: float | None = None,
    campaign: str | None = None,
    group: str | None = None,
) -> Exported:
    """Write customers and their segments to a file. The options are those of `segmill export`."""
    audience = Audience(
        [str(each) for each in ([segments] if isinstance(segments, int | str) else segments)],
        _text(moved_from),
        _text(moved_to),
        parse_night(since),
        any_cause,
        [columns] if isinstance(columns, str) else columns,
        where,
        top,
        by,
    )
    with in_full():
        return run_export(
            as_job(job).for_group(group), Path(output), audience, _text(run), control, campaign
        )


def lift(job: JobLike, campaign: str, days: int | None = None, group: str | None = None) -> Lift:
    """A campaign's effect over the days after its list, by default 30."""
    with in_full():
        return run_lift(as_job(job).for_group(group), campaign, days)


def _text(value: object) -> str | None:
    return None if value is None else str(value)
