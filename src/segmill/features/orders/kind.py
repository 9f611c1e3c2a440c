"""Orders as a kind of source: the features that they give, and which the model learns from."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from segmill.features.feature import Feature, Selection
from segmill.features.orders.features import feature_names
from segmill.features.orders.history import History
from segmill.features.selection import candidate_columns, select_features
from segmill.features.spec import Extraction, FeatureTable, Plan
from segmill.sources.record import FOLDER

DEFAULT_USE = ("recency_days", "orders", "spend", "avg_order_value")


def extract(extraction: Extraction, plan: Plan | None) -> FeatureTable:
    names = feature_names(extraction)
    plan = plan or History.of(extraction, extraction.scratch / FOLDER)
    files, notes = plan.compute(extraction), tuple(_notes(extraction))
    return FeatureTable(extraction, files, "entity_id", notes, names, plan)


def candidates(features: FeatureTable, schema: pa.Schema) -> list[str]:
    columns = pa.schema([column for column in schema if column.name != "as_of"])
    return [*features.computed, *candidate_columns(columns, features.extraction.spec.settings)]


def select(features: FeatureTable, sample: pa.Table) -> Selection:
    settings, label = features.extraction.spec.settings, features.extraction.source.table.label
    if settings.use is None:
        joined = sample.drop_columns(list(features.computed))
        extra = select_features(joined, settings, label).used if joined.num_columns else ()
        derived = features.extraction.spec.derived
        use = (
            *DEFAULT_USE,
            *(derived.default_use if derived else ()),
            *settings.sql,
            *(feature.name for feature in extra),
        )
        settings = settings.model_copy(update={"use": use})
    selection = select_features(sample, settings, label)
    # Every feature from orders is profiled, since names and revenue shares need them.
    present = {feature.name for feature in selection.features}
    others = [
        Feature(name, name)
        for name in features.computed
        if name not in present and not pa.types.is_string(sample[name].type)
    ]
    return replace(selection, described=(*others, *selection.described))


def _notes(extraction: Extraction) -> Iterator[str]:
    """What the features leave out of the source."""
    source, as_of = extraction.source, extraction.as_of
    anonymous = [d for d in source.days if not d.has_customer and d.day and d.day <= as_of]
    for days, fault in (anonymous, "customer"), ([d for d in source.days if not d.day], "date"):
        if lines := sum(day.lines for day in days):
            worth = sum(day.value for day in days)
            yield f"Left out {_lines(lines)} without a {fault}, worth {worth:,.2f}."
    if lines := sum(day.unpriced for day in source.through(as_of)):
        yield f"Counted {_lines(lines)} without an amount as 0."
    if source.settings.order and (lines := sum(d.unnumbered for d in source.through(as_of))):
        yield f"Counted {_lines(lines)} without an order id as one order each."


def _lines(count: int) -> str:
    return f"{count:,} line{'s' * (count != 1)}"
