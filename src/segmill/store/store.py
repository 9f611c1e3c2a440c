"""Reads a store."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from segmill.errors import DamageError, InputError, suggestion
from segmill.job import Job
from segmill.runtime import database, filesystem, records
from segmill.store.catalog import view, views
from segmill.store.manifest import Entry, Manifest, group_folder
from segmill.store.run import Run

if TYPE_CHECKING:
    import pandas

    from segmill.model.model import Model


class Store:
    """Readers take no lock: runs never change, and the manifest is replaced in one step."""

    def __init__(self, root: Path | str, parent: Store | None = None) -> None:
        self.root = filesystem.path(root)
        self.parent = parent
        """For a group's store: the job's."""

    def __repr__(self) -> str:
        return f"<segmill store {self.root}>"

    @classmethod
    def of(cls, job: Job) -> Store:
        whole = cls(job.locate(job.store))
        return whole if job.group is None else whole.group(job.group)

    def manifest(self) -> Manifest:
        return Manifest.read(self.root)

    def groups(self) -> list[str]:
        """The names of the groups, if the job has `by`."""
        return self.manifest().group_names

    def group(self, name: str) -> Store:
        return Store(group_folder(self.root, name), self)

    def group_of(self, run_id: str) -> str | None:
        """The group that has a run."""
        runs = ((name, run) for name in self.groups() for run in self.group(name).manifest().runs)
        if len(found := [name for name, run in runs if run.run_id == run_id]) > 1:
            raise InputError(f"Two groups have a run {run_id}. Choose one with --group.")
        return found[0] if found else None

    def entry(self, run: str | date | None = None) -> Entry:
        """A run by its id, a published night by its date, or else the latest night."""
        manifest = self.manifest()
        if manifest.groups:
            raise InputError(
                f"{self.root} has groups, so choose one with --group, or with `.group(NAME)`. "
                + suggestion("", manifest.group_names)
            )
        if run is not None:
            # A date that was read from a table comes as a timestamp.
            return manifest.find(f"{run:%Y-%m-%d}" if isinstance(run, date) else run)
        if manifest.current is None:
            raise InputError(
                f"{self.root} has no published night yet. Make one with `segmill run`."
            )
        return manifest.current

    def nights(self) -> list[date]:
        manifests = [self.manifest(), *(self.group(name).manifest() for name in self.groups())]
        return sorted({night.as_of for manifest in manifests for night in manifest.nights})

    def run(self, run: Entry | str | date | None = None) -> Run:
        entry = run if isinstance(run, Entry) else self.entry(run)
        return _read(Run, self.folder(entry) / "run.json")

    def model(self, run: Entry | str | date | None = None) -> Model:
        """A run's model, with that night's names, scalings and forecast."""
        from segmill.model.model import Model

        entry = run if isinstance(run, Entry) else self.entry(run)
        file = self.model_folder(entry.model_version) / "model.json"
        model, night = _read(Model, file), self.run(entry)
        preprocessing = night.preprocessing or model.preprocessing
        return replace(
            model.renamed(night.names), preprocessing=preprocessing, forecast=night.forecast
        )

    def table(self, name: str, run: str | date | None = None) -> pandas.DataFrame:
        """One table of one run, by default the latest night's."""
        if run is None and self.groups():
            return self.query(f"from {database.name(f'current_{name}')}")
        entry = self.entry(run)
        if name not in entry.tables:
            raise InputError(f'There is no table "{name}". {suggestion(name, entry.tables)}')
        with database.connect() as connection:
            return connection.sql(f"from {self.relation(name, entry)}").df()

    def query(self, sql: str) -> pandas.DataFrame:
        """Run a query over the catalog's views."""
        with database.connect() as connection:
            for name, query in views(self.root, self.manifest()):
                connection.execute(f"create view {database.name(name)} as {query}")
            return connection.sql(sql).df()

    def relation(self, table: str, *runs: Entry) -> str:
        """SQL for one table over some runs."""
        if len(runs) == 1 and f"{table}.parquet" in runs[0].lost:
            advice = f"Compute that night again: `segmill run --as-of {runs[0].as_of}`."
            raise DamageError(f"{self.folder(runs[0]) / table}.parquet was lost.", advice)
        return f"({view(self.root, runs, table)})"

    def files(self, table: str, run: Entry) -> list[str]:
        return files_of(self.folder(run) / f"{table}.parquet")

    def segment_ids(self, runs: Sequence[Entry]) -> set[int]:
        """The ids that these runs' models use, also for a cluster that is merged."""
        models = map(self.model, {run.model_version: run for run in runs}.values())
        return {each for m in models for each in (*m.segment_ids, *(c.id for c in m.clusters))}

    def folder(self, run: Entry) -> Path:
        return self.root / "runs" / run.run_id

    def model_folder(self, version: int) -> Path:
        return self.root / "models" / f"v{version}"


def _read[Record](kind: type[Record], file: Path) -> Record:
    try:
        return records.parse(kind, file.read_bytes())
    except FileNotFoundError:
        raise DamageError(f"{file} is missing.") from None
    except ValueError:
        raise DamageError(f"{file} is damaged.") from None


def files_of(table: Path) -> list[str]:
    """A table is one file, or a folder of them."""
    return sorted(map(str, filesystem.files_in(table))) if table.is_dir() else [str(table)]
