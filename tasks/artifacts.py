"""What a tracked run shows in Prefect's UI besides its tasks."""

import re
import zlib

from segmill.job import Job
from segmill.runtime import progress
from segmill.runtime.progress import log
from segmill.store.run import Run
from segmill.tasks.step import is_tracked


def artifact_key(kind: str, job: Job) -> str:
    """Jobs may share a name, but not a store. Prefect allows a to z, digits and dashes."""
    words = re.findall("[a-z0-9]+", progress.with_group(job.name).lower())
    store = zlib.crc32(progress.with_group(job.locate(job.store)).encode())
    return "-".join([kind, *words, f"{store:08x}"])


def as_plain_text(text: str) -> str:
    """Prefect shows an artifact's description as Markdown."""
    return re.sub(r"([\\`*_\[\]<>|])", r"\\\1", text)


def show_in_prefect(job: Job, run: Run) -> None:
    """Descriptions stay out: in a tiny segment, a median is one customer's value."""
    if not is_tracked() or (progress.is_one_of_many() and not run.held_because):
        return
    from prefect.artifacts import create_table_artifact

    for note in run.notes:
        log.warning("%s", note)
    segments = [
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
    summary = progress.with_group(f"{run.customers:,} customers as of {run.as_of}. {outcome}")
    create_table_artifact(segments, artifact_key("segments", job), as_plain_text(summary))
