"""From a model to published tables."""

from segmill.segments.labelled_sample import sketch_segments
from segmill.segments.profiles import profile_segments
from segmill.store.run import Run
from segmill.store.staging import check_night, commit_night, write_assignments
from segmill.tasks.step import is_tracked, step

name = step("name")(sketch_segments)
assign = step("assign")(write_assignments)
profile = step("profile")(profile_segments)
check = step("check segments")(check_night)
publish = step("publish")(commit_night)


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
