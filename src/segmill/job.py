"""A job's settings, read from TOML and validated once."""

import tomllib
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import date, datetime
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from segmill.errors import InputError, suggestion
from segmill.limits import MAX_FEATURES, MAX_K, MAX_RULES

chosen_group: ContextVar[str | None] = ContextVar("chosen_group", default=None)
"""What `--group` says, so that every command loads that group's job."""

Share = Annotated[float, Field(ge=0, le=1)]
AlgorithmName = Literal[
    "kmeans", "minibatch", "gmm", "kmedoids", "kmodes", "dbscan", "hdbscan", "spectral", "rfm"
]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, keys: Any) -> Any:
        for key in keys if isinstance(keys, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f'unknown key "{key}". {suggestion(key, cls.model_fields)}')
        return keys


class Postgres(Section):
    """Where a connection URL is kept. The job never holds it, so no password reaches the store."""

    url_env: str | None = None
    url_block: str | None = None

    @model_validator(mode="after")
    def _names_one_holder(self) -> Self:
        if getattr(self, "options", None) and not (self.url_env or self.url_block):
            return self
        if (self.url_env is None) == (self.url_block is None):
            raise ValueError("give either url_env or url_block.")
        if not (self.url_env or self.url_block or "").replace("-", "_").replace("_", "").isalnum():
            raise ValueError(
                "give the name of the variable or block that holds the URL, not the URL."
            )
        return self


class Database(Postgres):
    """A database that is read through an ADBC driver."""

    driver: str = Field(pattern=r"^\w+$")
    options: dict[str, str] = {}

    @field_validator("options")
    @classmethod
    def _holds_no_secret(cls, options: dict[str, str]) -> dict[str, str]:
        words = "password", "secret", "token", "pkcs8", "authorization", "api_key"
        is_named = any(word in key.lower() or key == "uri" for key in options for word in words)
        # BigQuery's auth_credentials is either a file's path or that file's text.
        if is_named or any(value.lstrip().startswith(("{", "-----")) for value in options.values()):
            raise ValueError(
                "a job holds no secret. Put it in the URL that url_env names, or in a file."
            )
        return options


class Table(Section):
    """Where rows are, and how to read them if they are text."""

    path: str | None = None
    table: str | None = None
    query: str | None = None
    postgres: Postgres | None = None
    database: Database | None = None
    id: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None


class Join(Table):
    time: str | None = None
    sql: dict[str, str] = {}
    window_days: int | None = Field(None, ge=1, le=100_000)
    constant: bool | tuple[str, ...] = False


class Source(Table):
    kind: Literal["orders", "customers", "locations"] = "customers"
    time: str | None = None
    order: str | None = None
    amount: str | None = None
    amount_per: Literal["line", "order"] | None = None
    timezone: str = "UTC"
    category: str | None = None
    discount: str | None = None
    latitude: str | None = None
    longitude: str | None = None
    weight: str | None = None
    where: str | None = None
    exclude: dict[str, str] = {}
    accepted_values: dict[str, tuple[str | int, ...]] = {}
    cancelled: str | None = None
    key: tuple[str, ...] = ()
    version: tuple[str, ...] = ()
    refund_of: str | None = None
    currency: str | Literal[False] | None = None
    join: tuple[Join, ...] | None = Field(None, min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _infer_kind(cls, keys: Any) -> Any:
        if isinstance(keys, Mapping) and "kind" not in keys:
            if "amount" in keys or "order" in keys:
                return {**keys, "kind": "orders"}
            if "latitude" in keys:
                return {**keys, "kind": "locations"}
        return keys

    @field_validator("key", "version", mode="before")
    @classmethod
    def _as_list(cls, columns: Any) -> Any:
        return [columns] if isinstance(columns, str) else columns

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        try:
            ZoneInfo(zone)
        except KeyError, ValueError, OSError:
            hint = suggestion(zone, sorted(available_timezones()))
            raise ValueError(f'unknown time zone "{zone}". {hint}') from None
        return zone

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        of_orders = ("order", "category", "discount", "cancelled", "refund_of", "currency")
        needs, also_takes = {
            "orders": (("id", "time", "amount"), of_orders),
            "customers": ((), ()),
            "locations": (("latitude", "longitude"), ("weight",)),
        }[self.kind]
        if missing := [key for key in needs if getattr(self, key) is None]:
            raise ValueError(f'kind = "{self.kind}" needs {" and ".join(missing)}.')
        for key in ("amount", *of_orders, "latitude", "longitude", "weight"):
            if getattr(self, key) is not None and key not in needs + also_takes:
                raise ValueError(f'{key} has no meaning with kind = "{self.kind}".')
        if self.accepted_values and self.kind != "orders":
            raise ValueError(f'accepted_values has no meaning with kind = "{self.kind}".')
        if self.version and not self.key:
            raise ValueError("version needs key, the columns that identify a row.")
        if self.refund_of and not self.order:
            raise ValueError("refund_of needs order, the column of order ids.")
        if self.table and self.query and not (self.path or "").endswith(".xlsx"):
            raise ValueError("give table or query, not both.")
        return self

    @field_validator("join", mode="before")
    @classmethod
    def _as_tables(cls, tables: Any) -> Any:
        return [tables] if isinstance(tables, Mapping) else tables

    @property
    def joins(self) -> tuple[Join, ...]:
        return self.join or ()

    @property
    def varies_by_night(self) -> bool:
        """Whether the source must be opened anew for each night."""
        return any("$as_of" in (table.query or "") for table in (self, *self.joins))

    def today(self) -> date:
        return datetime.now(ZoneInfo(self.timezone)).date()


class Features(Section):
    use: Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_FEATURES)] | None = None
    describe: tuple[str, ...] | None = None
    window_days: int = Field(365, ge=1, le=100_000)
    transform: Literal["auto", "log", "none"] = "auto"
    scale: Literal["standard", "robust", "none"] = "standard"
    outliers: Literal["auto", "none"] = "auto"
    pca: PositiveInt | Annotated[float, Field(gt=0, lt=1)] | None = None
    sql: dict[str, str] = {}
    roles: dict[str, str] = {}

    @field_validator("use", "describe", mode="before")
    @classmethod
    def _as_list(cls, columns: Any) -> Any:
        return [columns] if isinstance(columns, str) else columns


class ModelSettings(Section):
    algorithm: AlgorithmName = "kmeans"
    k: tuple[int, int] = (3, 8)
    refit: Literal["auto", "always", "never"] = "auto"
    seed: int = Field(0, ge=0, lt=2**32)
    max_age_days: PositiveInt = 90
    sample_size: int = Field(100_000, ge=1_000, le=5_000_000)
    stickiness: float = Field(0, ge=0, lt=1)
    metric: Literal["euclidean", "manhattan"] = "euclidean"
    radius: PositiveFloat | None = None
    min_size: Annotated[int, Field(ge=2)] | None = None
    balance: bool = False
    max_load: PositiveFloat | None = None

    @field_validator("k", mode="before")
    @classmethod
    def _as_range(cls, k: Any) -> tuple[int, int]:
        ends = list(k) if isinstance(k, list | tuple) else [k, k]
        if len(ends) != 2 or any(isinstance(e, bool) or not hasattr(e, "__index__") for e in ends):
            raise ValueError("give one whole number, or a range such as [3, 8].")
        if not 2 <= ends[0] <= ends[1] <= MAX_K:
            raise ValueError(f"k runs from 2 to {MAX_K}, with the lower end of a range first.")
        return int(ends[0]), int(ends[1])


class ForecastSettings(Section):
    enabled: bool = True
    horizon_days: int = Field(90, ge=1, le=730)


class SegmentSettings(Section):
    name: Annotated[str, Field(pattern=r"\S")] | None = None
    action: str | None = None
    merge_into: PositiveInt | None = None


class RuleSettings(Section):
    name: Annotated[str, Field(pattern=r"\S")]
    where: Annotated[str, Field(pattern=r"\S")]
    action: str | None = None


class Checks(Section):
    max_quiet_days: Annotated[int, Field(ge=0)] | None = None
    max_shrink: Share | None = None
    max_growth: PositiveFloat = 0.5
    max_empty_rise: Share = 0.15
    max_drift: Share = 0.4
    max_size_change: Share = 0.25
    max_moved: Share = 0.3


class Schedule(Section):
    cron: str = "0 2 * * *"
    webhook_env: str | None = None


class Retention(Section):
    keep_days: PositiveInt | None = None


class Compute(Section):
    threads: PositiveInt | None = None
    memory_limit: Annotated[str, Field(pattern=r"(?i)^\d+(\.\d+)? ?[MGT]i?B$")] | None = None
    scheduler: str | None = None
    lock_wait_seconds: float = Field(600, ge=0)


class Destination(Postgres):
    schema_name: str = Field("segmill", min_length=1, max_length=63)


class Job(Section):
    name: Annotated[str, Field(min_length=1)] = "segmill"
    store: str = "segments"
    by: Annotated[str, Field(min_length=1)] | None = None
    skip_groups: tuple[str, ...] = ()
    source: Source
    features: Features = Field(default_factory=Features)
    model: ModelSettings = Field(default_factory=ModelSettings)
    forecast: ForecastSettings = Field(default_factory=ForecastSettings)
    segments: dict[int, SegmentSettings] = {}
    rules: tuple[RuleSettings, ...] = Field((), max_length=MAX_RULES)
    checks: Checks = Field(default_factory=Checks)
    schedule: Schedule = Field(default_factory=Schedule)
    retention: Retention = Field(default_factory=Retention)
    compute: Compute = Field(default_factory=Compute)
    destination: Destination | None = None
    folder: Path = Field(default_factory=Path.cwd, exclude=True)
    file: Path | None = Field(None, exclude=True)
    group: str | None = Field(None, exclude=True)
    """With `by`: the one group that this job is for."""

    @model_validator(mode="after")
    def _names_are_unique(self) -> Self:
        names = [segment.name for segment in self.segments.values() if segment.name]
        names += [rule.name for rule in self.rules]
        if len(set(names)) < len(names):
            raise ValueError("two segments have the same name under [segments] or [[rules]].")
        return self

    @model_validator(mode="after")
    def _merges_end_somewhere(self) -> Self:
        try:
            TopologicalSorter({old: [new] for old, new in self.merges.items()}).prepare()
        except CycleError:
            raise ValueError("merge_into under [segments] goes round in a circle.") from None
        return self

    @property
    def merges(self) -> dict[int, int]:
        return {each: s.merge_into for each, s in self.segments.items() if s.merge_into}

    @property
    def has_groups(self) -> bool:
        return self.by is not None and self.group is None

    def for_group(self, name: str | None) -> Self:
        if name is not None and self.by is None:
            raise InputError('The job has no groups. To divide it, set by, such as by = "region".')
        return self.model_copy(update={"group": name})

    def locate(self, path: str) -> str:
        """A path in the job file as an absolute path, or a URL unchanged."""
        return path if "://" in path else str(self.folder / Path(path).expanduser())


def parse_job(settings: Mapping[str, Any], origin: str = "settings") -> Job:
    try:
        return Job.model_validate(settings)
    except ValidationError as error:
        problems = [
            f"{'.'.join(map(str, problem['loc'][:3]))}: ".removeprefix(": ")
            + problem["msg"].removeprefix("Value error, ")
            for problem in error.errors()
        ]
        raise InputError("\n".join(f"{origin}: {problem}" for problem in problems)) from None


def load_job(file: Path | str) -> Job:
    file = Path(file)
    try:
        settings = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise InputError(
            f"{file}: no such job file. Write one with `segmill init SOURCE`, or name it with -c."
        ) from None
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{file}: not a readable TOML file: {error}") from None
    place = {"folder": file.absolute().parent, "file": file.absolute()}
    return parse_job(settings | place, str(file)).for_group(chosen_group.get())


def parse_night(as_of: date | str | None) -> date | None:
    """By way of text, which serves pandas' and NumPy's times too."""
    try:
        return None if as_of is None else datetime.fromisoformat(str(as_of)).date()
    except ValueError:
        raise InputError(f'as_of: "{as_of}" is not a date such as 2026-03-31.') from None
