"""Campaigns in the store: `campaigns/<key>/`, which the manifest names and no prune touches."""

from collections.abc import Iterable
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import pyarrow.parquet as pq

from segmill.errors import InputError, suggestion
from segmill.runtime import database, filesystem
from segmill.store import backup
from segmill.store.manifest import Campaign, Manifest
from segmill.store.tables import CAMPAIGN_TABLES, Row
from segmill.store.writer import Writer

MEMBERS, RESULTS = "campaign_members", "campaign_results"


def key_of(name: str) -> str:
    """A folder's name for any text."""
    return sha256(name.encode()).hexdigest()[:16]


def find_campaign(manifest: Manifest, name: str) -> Campaign:
    known = {campaign.name: campaign for campaign in manifest.campaigns}
    if name not in known:
        hint = suggestion(name, known) if known else "Make one with `segmill export --campaign`."
        raise InputError(f'The store has no campaign "{name}". {hint}')
    return known[name]


def add_campaign(writer: Writer, campaign: Campaign, members: Path) -> None:
    """The same list may be exported again. Another would have another control group."""
    if known := [each for each in writer.manifest.campaigns if each.name == campaign.name]:
        if known == [campaign]:
            return
        raise InputError(
            f'The campaign "{campaign.name}" has its list already, as of {known[0].as_of}. '
            "Choose another name, or read that list from the table campaign_members."
        )
    filesystem.make_folder(folder := writer.scratch / "campaign")
    (folder / f"{MEMBERS}.parquet").write_bytes(members.read_bytes())
    _write_results(folder / f"{RESULTS}.parquet", [])
    # An export that was killed may have left a folder that the manifest never named.
    backup.delete(stored := campaign.folder(writer.store.root))
    writer.place(folder, stored)
    writer.commit(replace(writer.manifest, campaigns=(*writer.manifest.campaigns, campaign)))


def save_results(writer: Writer, campaign: Campaign, rows: Iterable[Row]) -> None:
    _write_results(file := writer.scratch / f"{RESULTS}.parquet", rows)
    backup.replace_files(campaign.folder(writer.store.root), {file.name: file})


def members_of(root: Path, campaign: Campaign) -> str:
    return database.parquet([campaign.folder(root) / f"{MEMBERS}.parquet"])


def _write_results(file: Path, rows: Iterable[Row]) -> None:
    with filesystem.for_arrow(file, "wb") as sink:
        pq.write_table(CAMPAIGN_TABLES[RESULTS].of_rows(rows), sink, store_schema=False)
