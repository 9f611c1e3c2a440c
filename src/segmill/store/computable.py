"""Whether an opened source can be used for a night of a store."""

from datetime import date, timedelta

from segmill.errors import InputError, TooEarlyError, TransientError
from segmill.features.joining import require_known_past
from segmill.job import Job
from segmill.sources.source import OpenedSource
from segmill.store.files import read_table
from segmill.store.manifest import Entry, Manifest
from segmill.store.store import Store
from segmill.store.writer import Writer

FEWEST_IN_GROUP = 10


def can_recompute(job: Job) -> bool:
    """Whether the source can tell what it held on a past night."""
    return bool(job.source.time or "$as_of" in (job.source.query or ""))


def require_computable(job: Job, writer: Writer, source: OpenedSource, night: date) -> None:
    assert not writer.manifest.groups, "a job with groups is run one group at a time"
    # The source is read before the store is locked.
    if source.table.forgotten != writer.manifest.erased:
        raise TransientError("Customers were forgotten while the source was being read. Run again.")
    # A scheduled run computes yesterday, and can be repeated once its source is corrected.
    is_fresh = night >= job.source.today() - timedelta(1)
    latest, own = writer.manifest.current, writer.manifest.night(night)
    if latest and night < latest.as_of and (own or not is_fresh):
        require_known_past(source.joined, job.features)
    elif is_fresh or not own:
        return
    if not can_recompute(job):
        _require_unchanged(writer.store, writer.manifest, source, night)


def require_large_enough(job: Job, customers: int, baseline: Entry | None) -> None:
    """A group begins once it has enough customers. From then on, the checks judge its size."""
    fewest = max(FEWEST_IN_GROUP, 2 * job.model.k[0])
    if job.group is not None and baseline is None and customers < fewest:
        raise TooEarlyError(f"Too few customers: {customers}, where a group needs {fewest}.")


def _require_unchanged(store: Store, manifest: Manifest, source: OpenedSource, night: date) -> None:
    """A table without dates has a past night's rows only if it has not changed since that night."""
    for run in [run for run in manifest.nights if run.as_of <= night][-1:]:
        stored = read_table(store.folder(run) / "runs.parquet", ["source_fingerprint"])
        if stored[0][0].as_py() == source.table.fingerprint:
            return
    harm = "overwrite its history" if manifest.night(night) else "be published as its history"
    raise InputError(
        f"{source.table.label} has no dates, and no published night shows that it is unchanged "
        f"since {night}. Today's rows would {harm}. Run without --as-of, or set time under "
        "[source]."
    )
