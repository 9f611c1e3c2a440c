"""From a staged run to a published one."""

from segmill.checks import segments
from segmill.report import page
from segmill.segments import summary
from segmill.store import staging
from segmill.store.run import Run
from segmill.tasks.step import is_tracked, step

check_segments = step(segments.check_segments)
write_tables = step(summary.write_tables)
report = step(page.report)
publish = step(staging.publish)


def show_in_prefect(run: Run) -> None:
    """Descriptions stay out: in a tiny segment, a median is one customer's value."""
    if not is_tracked():
        return
    from prefect.artifacts import create_table_artifact

    rows = [
        {
            "id": segment.segment_id,
            "segment": segment.segment_name,
            "customers": segment.size,
            "share": f"{segment.share:.1%}",
            "action": segment.action,
        }
        for segment in sorted(run.segments, key=lambda segment: segment.segment_id)
    ]
    outcome = f"Held. {run.held_because}" if run.held_because else "Published."
    create_table_artifact(
        rows,
        key="segments",
        description=f"{run.customers:,} customers as of {run.as_of}. {outcome}",
    )
