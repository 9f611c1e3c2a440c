"""Writes the job file behind `segmill init`."""

import os
import re
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from segmill.errors import InputError
from segmill.features.selection import require_features, select_features
from segmill.job import Job, parse_job
from segmill.runtime import database
from segmill.sources.init.areas import choose_by
from segmill.sources.init.job_file import as_toml
from segmill.sources.init.mapping import choose_mapping
from segmill.sources.init.place import name_and_store
from segmill.sources.init.setting import Proposal, Setting
from segmill.sources.init.survey import Survey
from segmill.sources.init.tables import choose_table
from segmill.sources.init.timezones import zone_of
from segmill.sources.opening import open_table
from segmill.sources.source import open_source

_DECIMAL = re.compile(r"-?\d+([.,]\d\d?)?")
# Optional settings that most jobs come to need, shown as comments.
_TIMEZONE = Setting("timezone", "UTC", "where the business's day ends", open=True)
_ORDER_FEATURES = [
    Setting(
        "use",
        ["recency_days", "orders", "spend", "avg_order_value", "expected_spend"],
        "The default features. Named here, they are scaled alike, so the segments may differ",
        open=True,
    ),
    Setting("window_days", 365, "orders and spend count this many days back", open=True),
]
_K = Setting("k", [3, 8], "how many segments: a range to choose from, or one number", open=True)


def write_job(source_path: Path | str, job_file: Path) -> list[str]:
    """Write a job for a source, and return lines that say what was chosen and why."""
    if job_file.exists() or job_file.is_symlink():
        raise InputError(f"{job_file} exists already. Remove it, or name another file with -c.")
    folder = job_file.absolute().parent.resolve()
    url = str(source_path) if "://" in str(source_path) else None
    source = Path(source_path).absolute().parent.resolve() / Path(source_path).name
    place = [Setting("path", url or os.path.relpath(source, folder), "")]

    features: list[Setting] = []

    def job_of(proposal: Proposal) -> Job:
        settings: dict[str, object] = {s.key: s.value for s in proposal.settings if not s.open}
        settings["exclude"] = {s.key: s.value for s in proposal.exclusions if not s.open}
        settings["accepted_values"] = {s.key: s.value for s in proposal.accepted}
        return parse_job({"source": {**settings, "path": url or str(source)}, "folder": folder})

    with TemporaryDirectory(prefix="segmill-") as temporary, database.connect() as connection:
        scratch = Path(temporary)

        def survey_of(sheet: str) -> Survey:
            job = job_of(Proposal([Setting("table", sheet, "")]))
            return Survey(connection, open_table(job, job.source, scratch, None))

        place += choose_table(source, survey_of)
        bare = job_of(Proposal(place))
        table = open_table(bare, bare.source, scratch, None)
        if table.encoding:
            place.append(Setting("encoding", table.encoding, "a run refuses any other"))
        survey = Survey(connection, table)
        # An API writes money as text, which a run converts once the job names it.
        texts = (c for c in survey.all_named("money") if c.is_text() and c.filled)
        if money := [c.name for c in texts if all(map(_DECIMAL.fullmatch, c.texts))]:
            survey = Survey(connection, open_table(bare, bare.source, scratch, None, money))
        try:
            proposal = choose_mapping(survey)
        except duckdb.BinderException:
            # Some money stayed text. Reading it as numbers names the value that is in the way.
            texts = (c for c in survey.columns if c.is_text() and c.holds_numbers())
            money = [c.name for c in texts if c.mark or c.has_role("money", "price", "quantity")]
            open_table(bare, bare.source, scratch, None, money)
            raise
        kind, *mapping = proposal.settings
        by = choose_by(survey) if kind.value == "locations" else []
        choices = [kind, *place, *mapping, *_timezone(survey, bare, mapping, scratch)]
        if source.suffix != ".xlsx":
            choices = _with_query(choices)
        proposal = replace(proposal, settings=choices)
        undecided = [s for s in choices if s.is_undecided]
        undecided += [s for s in proposal.exclusions if s.is_undecided and not s.open]
        to_do = [f"set {setting.key}: {setting.why}." for setting in undecided]
        try:
            if not to_do:
                job = job_of(proposal)
                rows = open_source(job, scratch, None).table
                proposal += Proposal(remarks=list(rows.notes))
                if kind.value == "customers":
                    features, left_out = _features(job, Survey(connection, rows), rows.label)
                    proposal += Proposal(remarks=left_out)
        except InputError as error:
            to_do.append(f"{error} {error.private}".strip())

    top = name_and_store(source, folder) + by
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with job_file.open("x", encoding="utf-8") as stream:
            stream.write(_toml(top, proposal, features))
    except OSError as error:
        raise InputError(f"{job_file}: cannot be written: {error.strerror}.") from None
    exclusions = [replace(each, key=f"exclude {each.key}") for each in proposal.exclusions]
    is_numbered = all(choice.key != "id" for choice in choices)
    return [
        *(
            _said(s)
            for s in (*top, *choices, *exclusions, *features)
            if s.why and not s.is_undecided
        ),
        *["No column is an id, so rows are known by their number."] * is_numbered,
        *proposal.remarks,
        *(f"Before the first run, in {job_file.name}: {step}" for step in to_do),
    ]


def _timezone(survey: Survey, bare: Job, mapping: list[Setting], scratch: Path) -> list[Setting]:
    named = [setting.value for setting in mapping if setting.key == "time"]
    time = next((column for column in survey.columns if column.name in named), None)
    if not time or "WITH TIME ZONE" not in time.type:
        return []
    # An id is kept as it is written, offset and all.
    as_text = open_table(bare, bare.source.model_copy(update={"id": time.name}), scratch, None)
    if as_text.types[time.name] != "VARCHAR":
        return []
    zone = zone_of(survey.ask("written_times", column=time.sql, as_text=as_text.relation))
    return [Setting("timezone", zone, "it fits the times' offsets")] if zone else []


def _with_query(choices: list[Setting]) -> list[Setting]:
    """A job takes a table or a query, so a query over a database names its table itself."""
    by_key = {choice.key: choice for choice in choices}
    if "table" in by_key and "query" in by_key:
        table = ".".join(map(database.name, str(by_key.pop("table").value).split(".")))
        query = f" from {table}".join(str(by_key["query"].value).rsplit(" from source", 1))
        by_key["query"] = replace(by_key["query"], value=query)
    return list(by_key.values())


def _features(job: Job, survey: Survey, label: str) -> tuple[list[Setting], list[str]]:
    bookkeeping = (column.name for column in survey.all_named("loader"))
    keys = {job.source.id, job.source.time, *job.source.version, *bookkeeping} - {None}
    selection = select_features(survey.sample.drop_columns(list(keys)), job.features, label)
    require_features(selection, label)
    choices = [Setting("use", [f.name for f in selection.used], "what segments are made from")]
    if selection.described:
        described = [feature.name for feature in selection.described]
        choices.append(Setting("describe", described, "shown only in profiles"))
    return choices, [f'Left out "{column}": {why}.' for column, why in selection.left_out]


def _said(choice: Setting) -> str:
    value = ", ".join(map(str, choice.value)) if isinstance(choice.value, list) else choice.value
    return f"{choice.key}: {value} ({choice.why})"


def _toml(top: list[Setting], proposal: Proposal, features: list[Setting]) -> str:
    choices, kind = proposal.settings, proposal.settings[0].value
    sections = {
        "source": choices,
        "source.exclude": proposal.exclusions,
        "source.accepted_values": proposal.accepted,
        "features": features,
    }
    if kind == "orders":
        has_zone = any(choice.key == "timezone" for choice in choices)
        sections |= {"source": choices + [_TIMEZONE] * (not has_zone), "features": _ORDER_FEATURES}
    return as_toml(top, {title: s for title, s in sections.items() if s} | {"model": [_K]})
