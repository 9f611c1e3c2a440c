"""Whether an opened source can be used for a night of a store."""

from datetime import date, timedelta

import pyarrow.parquet as pq

from segmill.errors import InputError, TooEarlyError, TransientError
from segmill.job import Job
from segmill.runtime import filesystem
from segmill.sources.source import OpenedSource
from segmill.store.manifest import Entry, Manifest
from segmill.store.store import Store
from segmill.store.writer import Writer

FEWEST_IN_GROUP = 10


def require_computable(writer: Writer, source: OpenedSource, night: date) -> None:
    assert not writer.manifest.groups, "a job with groups is run one group at a time"
    # The source is read before the store is locked.
    if source.table.forgotten != writer.manifest.erased:
        raise TransientError("Customers were forgotten while the source was being read. Run again.")
    _keep_past_night(writer.store, writer.manifest, source, night)


def require_large_enough(job: Job, customers: int, baseline: Entry | None) -> None:
    """A group begins once it has enough customers. From then on, the checks judge its size."""
    fewest = max(FEWEST_IN_GROUP, 2 * job.model.k[0])
    if job.group is not None and baseline is None and customers < fewest:
        raise TooEarlyError(f"Too few customers: {customers}, where a group needs {fewest}.")


def _keep_past_night(store: Store, manifest: Manifest, source: OpenedSource, night: date) -> None:
    """A table without dates holds only today's rows, which must still be a past night's."""
    settings, run = source.settings, manifest.night(night)
    if settings.time or settings.varies_by_night or run is None:
        return
    # A scheduled run computes yesterday, and can be repeated once its source is corrected.
    if run == manifest.current and night >= settings.today() - timedelta(1):
        return
    with filesystem.for_arrow(store.folder(run) / "runs.parquet") as file:
        fingerprint = pq.ParquetFile(file).read(["source_fingerprint"])[0][0].as_py()
    if fingerprint != source.table.fingerprint:
        raise InputError(
            f"The night of {night} is published, and {source.table.label} has changed since. It "
            "has no dates, so that night's rows are gone, and today's would overwrite its history. "
            "Run without --as-of, or set time under [source]."
        )
