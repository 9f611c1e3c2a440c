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
from segmill.store.manifest import Entry, Manifest
from segmill.store.run import Run

if TYPE_CHECKING:
    import pandas

    from segmill.model.model import Model


class Store:
    """Readers take no lock: runs never change, and the manifest is replaced in one step."""

    def __init__(self, root: Path | str) -> None:
        self.root = filesystem.path(root)

    def __repr__(self) -> str:
        return f"<segmill store {self.root}>"

    @classmethod
    def of(cls, job: Job) -> "Store":
        return cls(job.locate(job.store))

    def manifest(self) -> Manifest:
        file = self.root / "manifest.json"
        try:
            return Manifest.parse(file.read_bytes(), str(file))
        except (FileNotFoundError, NotADirectoryError):
            return Manifest()

    def entry(self, run: str | date | None = None) -> Entry:
        """A run by its id, a published night by its date, or else the latest night."""
        manifest = self.manifest()
        if run is not None:
            # A date that was read from a table comes as a timestamp.
            return manifest.find(f"{run:%Y-%m-%d}" if isinstance(run, date) else run)
        if manifest.current is None:
            raise InputError(
                f"{self.root} has no published night yet. Make one with `segmill run`."
            )
        return manifest.current

    def nights(self) -> list[date]:
        return [night.as_of for night in self.manifest().nights]

    def run(self, run: Entry | str | date | None = None) -> Run:
        entry = run if isinstance(run, Entry) else self.entry(run)
        return _read(Run, self.folder(entry) / "run.json")

    def model(self, run: Entry | str | date | None = None) -> "Model":
        """The model of a run, with that night's names and scalings."""
        from segmill.model.model import Model

        entry = run if isinstance(run, Entry) else self.entry(run)
        file = self.model_folder(entry.model_version) / "model.json"
        model, night = _read(Model, file), self.run(entry)
        preprocessing = night.preprocessing or model.preprocessing
        return replace(model.renamed(night.names), preprocessing=preprocessing)

    def table(self, name: str, run: str | date | None = None) -> "pandas.DataFrame":
        """One table of one run, by default the latest night's."""
        entry = self.entry(run)
        if name not in entry.tables:
            raise InputError(f'There is no table "{name}". {suggestion(name, entry.tables)}')
        with database.connect() as connection:
            return connection.sql(f"from {self.relation(name, entry)}").df()

    def query(self, sql: str) -> "pandas.DataFrame":
        """Run a query over the catalog's views."""
        with database.connect() as connection:
            for name, query in views(self.root, self.manifest()):
                connection.execute(f"create view {database.name(name)} as {query}")
            return connection.sql(sql).df()

    def relation(self, table: str, *runs: Entry) -> str:
        """SQL for one table over some runs."""
        if len(runs) == 1 and f"{table}.parquet" in runs[0].lost:
            raise DamageError(f"{self.folder(runs[0]) / table}.parquet was lost.")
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


def _read(kind: type[records.Record], file: Path) -> records.Record:
    try:
        return records.parse(kind, file.read_bytes())
    except FileNotFoundError:
        raise DamageError(f"{file} is missing.") from None
    except ValueError:
        raise DamageError(f"{file} is damaged.") from None


def files_of(table: Path) -> list[str]:
    """A table is one file, or a folder of them."""
    return sorted(map(str, filesystem.files_in(table))) if table.is_dir() else [str(table)]
