"""A run's files, gathered in scratch space and then committed to the store."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Self

import pyarrow.parquet as pq

from segmill.model.model import Model
from segmill.runtime import database, filesystem, records
from segmill.store import backup
from segmill.store.entries import entry_of
from segmill.store.manifest import Entry, Status
from segmill.store.run import Run
from segmill.store.tables import TABLES, Row
from segmill.store.writer import Writer


@dataclass(frozen=True)
class StagedRun:
    """A run's folder before readers can see it. Each step writes its own tables here."""

    run_id: str
    as_of: date
    model: Model
    folder: Path

    @classmethod
    def begin(cls, scratch: Path, as_of: date, model: Model) -> Self:
        filesystem.make_folder(folder := cls.folder_in(scratch))
        return cls(f"{as_of}_{secrets.token_hex(3)}", as_of, model, folder)

    @staticmethod
    def folder_in(scratch: Path) -> Path:
        return scratch / "run"

    def path(self, table: str) -> Path:
        return self.folder / f"{TABLES[table].name}.parquet"

    def relation(self, table: str) -> str:
        path = self.path(table)
        return database.parquet([f"{path}/" if path.is_dir() else path])

    def write(self, table: str, rows: Iterable[Row]) -> None:
        night = {"as_of": self.as_of, "run_id": self.run_id, "model_version": self.model.version}
        content = TABLES[table].of_rows({**night, **row} for row in rows)
        with filesystem.for_arrow(self.path(table), "wb") as sink:
            pq.write_table(content, sink, store_schema=False)


@dataclass(frozen=True)
class CompleteRun:
    staged: StagedRun
    run: Run
    follows: str | None
    """The run that its changes are counted from."""


def publish(writer: Writer, complete: CompleteRun) -> Run:
    """Put the run in the store: published if its checks passed, and held otherwise."""
    staged, run, manifest = complete.staged, complete.run, writer.manifest
    model = staged.model
    (staged.folder / "run.json").write_bytes(records.dump(run))
    if model.version >= manifest.next_model_version:
        _place_model(writer, staged)
        manifest = replace(
            manifest,
            next_model_version=model.version + 1,
            next_segment_id=max(manifest.next_segment_id, model.highest_id + 1),
        )
    status: Status = "preview" if run.preview else "held"
    entry = entry_of(staged.folder, run.run_id, run.as_of, model.version, datetime.now(UTC))
    entry = replace(entry, status=status, follows=complete.follows)
    writer.place(staged.folder, writer.store.folder(entry))
    manifest = replace(manifest, runs=(*manifest.runs, entry))
    writer.commit(
        manifest if run.held_because or run.preview else manifest.with_published(run.run_id)
    )
    return run


def revise(writer: Writer, run: Entry, folder: Path, follows: str) -> Entry:
    """Move the files in `folder` over a stored run's own. The caller commits the entry."""
    stored = writer.store.folder(run)
    backup.replace_files(stored, {file.name: file for file in filesystem.files_in(folder)})
    found = entry_of(stored, run.run_id, run.as_of, run.model_version, run.written_at)
    return replace(
        run, tables=found.tables, layout=found.layout, follows=follows, revision=run.revision + 1
    )


def _place_model(writer: Writer, staged: StagedRun) -> None:
    filesystem.make_folder(folder := writer.scratch / "model")
    (folder / "model.json").write_bytes(records.dump(staged.model))
    (folder / "centroids.parquet").write_bytes(staged.path("centroids").read_bytes())
    writer.place(folder, writer.store.model_folder(staged.model.version))
