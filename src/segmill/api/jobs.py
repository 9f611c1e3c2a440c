"""Jobs, stores and models from Python."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

from segmill.delivery.alerts import load_job_or_alert
from segmill.errors import InputError, SegmillError
from segmill.flows.forget import Erasure, run_forget
from segmill.flows.groups import run_groups
from segmill.flows.night import run_job
from segmill.flows.preview import run_preview
from segmill.flows.publish import run_publish
from segmill.flows.verify import Verification, run_verify
from segmill.job import Job, parse_job, parse_night
from segmill.model.model import Model
from segmill.runtime import filesystem, records
from segmill.store.outcomes import Outcomes
from segmill.store.run import Run
from segmill.store.store import Store

JobLike = Job | Mapping[str, Any] | Path | str


def run(
    job: JobLike = "segmill.toml",
    as_of: date | str | None = None,
    refit: bool = False,
    preview: bool = False,
    group: str | None = None,
) -> Run | Outcomes[Run]:
    """Run one night of a job, given as its file or as that file's settings.

    Raises `HeldError` if a check holds the night, and `InputError` for bad settings or data.
    With `preview`, nothing is published or held, and the result's `preview` says what would change.
    With `by` and no `group`, it returns the outcome of each group, by its name.
    """
    settings, night = as_job(job).for_group(group), parse_night(as_of)
    with in_full():
        if settings.has_groups:
            return run_groups(settings, night, refit, preview)
        return (run_preview if preview else run_job)(settings, night, refit)


def forget(ids: Iterable[object], job: JobLike = "segmill.toml") -> Erasure:
    """Erase customers from the job's store and destination, and from all later nights."""
    with in_full():
        return run_forget(as_job(job), [ids] if isinstance(ids, str) else list(map(str, ids)))


def verify(
    job: JobLike = "segmill.toml", repair: bool = False, recompute: bool = False
) -> Verification:
    """Check the files of the job's store, and with `repair` recover all that can be."""
    with in_full():
        return run_verify(as_job(job), repair, recompute)


def publish(job: JobLike, run: Run | str) -> None:
    """Publish a preview or a held run, given as the run or its id."""
    settings, run_id = as_job(job), run.run_id if isinstance(run, Run) else run
    with in_full():
        run_publish(settings.for_group(Store.of(settings).group_of(run_id)), run_id)


def as_job(job: JobLike) -> Job:
    if isinstance(job, Job):
        return job
    return (
        parse_job(_with_paths_as_text(job)) if isinstance(job, Mapping) else load_job_or_alert(job)
    )


def open_store(path: Path | str) -> Store:
    """A store, for reading."""
    store = Store(path)
    if not store.manifest().commits:
        raise InputError(f"{store.root} is not a segmill store: it has no manifest.json.")
    return store


def load_model(path: Path | str) -> Model:
    """A store's active model; or one version, from `models/v3` or its `model.json`."""
    found = filesystem.path(path)
    if (found / "manifest.json").exists():
        return Store(found).model()
    file = found / "model.json" if found.is_dir() else found
    try:
        return records.parse(Model, file.read_bytes())
    except FileNotFoundError, ValueError:
        raise InputError(f"{found} is not a store, a model's folder or a model.json.") from None


def _with_paths_as_text(setting: Any) -> Any:
    if isinstance(setting, Mapping):
        return {key: _with_paths_as_text(value) for key, value in setting.items()}
    return str(setting) if isinstance(setting, Path) else setting


@contextmanager
def in_full() -> Iterator[None]:
    """A traceback shows an error's notes, while `str(error)` stays free of customers' values."""
    try:
        yield
    except SegmillError as error:
        if error.private:
            error.add_note(error.private)
        raise
