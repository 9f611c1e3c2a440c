"""The manifest: which runs exist, and which of them readers see."""

import json
import re
import unicodedata
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property
from hashlib import sha256
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Literal, Self

from pydantic import ValidationError

from segmill.errors import DamageError, InputError, suggestion
from segmill.runtime import records
from segmill.store.tables import TABLES

FORMAT_VERSION = 1
IDS_PER_BLOCK = 1000
CAMPAIGNS = "campaigns"

Status = Literal["published", "held", "replaced", "rolled_back", "preview"]
CHANGE_TABLES = ("migrations", "moves", "arrivals", "departures")
"""The tables that compare a night with the one before it."""


@dataclass(frozen=True)
class Entry:
    run_id: str
    as_of: date
    status: Status
    model_version: int
    written_at: datetime
    tables: tuple[str, ...]
    layout: str
    """Equal for runs whose tables have the same columns."""
    in_parts: tuple[str, ...] = ()
    """The tables that are folders of files."""
    replaces: str | None = None
    """The run that was published for this night before, which a rollback returns to."""
    lost: tuple[str, ...] = ()
    """Its files that were damaged and had no copy. `model.json` stands for its model."""
    follows: str | None = None
    """The run that its tables of changes compare it with."""
    revision: int = 0
    """How often those tables have been written again, because the night before had changed."""


@dataclass(frozen=True)
class Campaign:
    name: str
    key: str
    as_of: date
    """The night of its list."""
    control_share: float
    digest: str
    """Equal for the same list with the same control group."""

    def folder(self, root: Path) -> Path:
        return root / CAMPAIGNS / self.key


@dataclass(frozen=True)
class Manifest:
    format_version: int = FORMAT_VERSION
    commits: int = 0
    next_model_version: int = 1
    next_segment_id: int = 1
    runs: tuple[Entry, ...] = ()
    """In the order in which they were written."""
    campaigns: tuple[Campaign, ...] = ()
    pruned: tuple[str, ...] = ()
    """The runs that the last prune, or a repair since, dropped. Their files may remain."""
    erased: str | None = None
    """The version of the list of forgotten customers that no run holds any more."""
    groups: tuple[str | None, ...] = ()
    """With `by`: the group that holds each block of segment ids. Each has its own manifest."""

    @classmethod
    def read(cls, root: Path) -> Manifest:
        file = root / "manifest.json"
        try:
            return cls.parse(file.read_bytes(), str(file))
        except FileNotFoundError, NotADirectoryError:
            return Manifest()

    @classmethod
    def parse(cls, text: bytes, origin: str) -> Manifest:
        try:
            if (version := json.loads(text)["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{origin} has format version {version}, which is newer than this segmill "
                    f"knows ({FORMAT_VERSION}). Upgrade segmill to use this store."
                )
            return records.parse(Manifest, text)
        except json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError, ValidationError:
            raise DamageError(f"{origin} is damaged, or is not a segmill manifest.") from None

    @property
    def group_names(self) -> list[str]:
        return sorted({name for name in self.groups if name is not None})

    @property
    def nights(self) -> list[Entry]:
        """The published runs, one per night, the oldest first."""
        return sorted((r for r in self.runs if r.status == "published"), key=lambda r: r.as_of)

    @property
    def current(self) -> Entry | None:
        """The latest published night. Its model is the active one."""
        return next(reversed(self.nights), None)

    @property
    def tables(self) -> list[str]:
        """The tables that any published night has."""
        present = {table for night in self.nights for table in night.tables}
        present |= set(CHANGE_TABLES if "assignments" in present else ())
        return [table for table in TABLES if table in present]

    @property
    def awaiting(self) -> list[Entry]:
        """The held runs that no later run of the same night has replaced."""
        last = {run.as_of: run for run in self.runs if run.status != "preview"}
        return [run for run in last.values() if run.status == "held"]

    @property
    def previews(self) -> list[Entry]:
        """The previews that no later run has replaced."""
        return list(takewhile(lambda run: run.status == "preview", reversed(self.runs)))

    @cached_property
    def outdated(self) -> list[tuple[Entry, Entry]]:
        """Neighbouring nights, of which the later has no record of the changes between them."""
        pairs = pairwise(night for night in self.nights if "assignments" in night.tables)
        return [
            (previous, night)
            for previous, night in pairs
            if night.follows != previous.run_id or not {*CHANGE_TABLES} <= {*night.tables}
        ]

    def night(self, as_of: date) -> Entry | None:
        return next((run for run in self.nights if run.as_of == as_of), None)

    def find(self, run: str) -> Entry:
        """A run by its id, or a published night by its date."""
        known = {str(entry.as_of): entry for entry in self.nights}
        known |= {entry.run_id: entry for entry in self.runs}
        if run not in known and (tries := [r for r in self.runs if str(r.as_of) == run]):
            status = tries[-1].status.replace("_", " ")
            raise InputError(
                f"The night of {run} is not published: its last run was {status}. "
                f"Name that run by its id, {tries[-1].run_id}."
            )
        if run not in known:
            raise InputError(f'The store has no run "{run}". {suggestion(run, known)}')
        return known[run]

    def with_published(self, run_id: str) -> Self:
        run = self.find(run_id)
        if (before := self.night(run.as_of)) is None:
            return self._with(replace(run, status="published"))
        if before == run:
            return self
        published = replace(run, status="published", replaces=before.run_id)
        return self._with(replace(before, status="replaced"), published)

    def rolled_back(self) -> Self:
        """Without the latest night's run, and with the one that it replaced, if that is kept."""
        current = self.nights[-1]
        before = [r for r in self.runs if r.run_id == current.replaces and r.status == "replaced"]
        restored = [replace(run, status="published") for run in before]
        return self._with(replace(current, status="rolled_back"), *restored)

    def _with(self, *changed: Entry) -> Self:
        by_id = {run.run_id: run for run in changed}
        return replace(self, runs=tuple(by_id.get(run.run_id, run) for run in self.runs))


def group_folder(root: Path, name: str) -> Path:
    """Safe on any file system, and different for names that differ only in case or accents."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    words = "-".join(re.findall("[a-z0-9]+", plain))[:40].strip("-") or "group"
    return root / "groups" / f"{words}-{sha256(name.encode()).hexdigest()[:10]}"
