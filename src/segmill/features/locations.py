"""A table of locations, whose features are its coordinates."""

import pyarrow as pa

from segmill.features.customers import extract
from segmill.features.feature import Feature, Selection
from segmill.features.spec import FeatureTable
from segmill.sources import names
from segmill.sources.places import place_columns

__all__ = ["candidates", "extract", "select"]


def candidates(features: FeatureTable, schema: pa.Schema) -> list[str]:
    """The names of places are sampled too, since zones are named for them."""
    columns = [feature.column for feature in _coordinates(features, schema).features]
    return columns + place_columns(schema.names)


def select(features: FeatureTable, sample: pa.Table) -> Selection:
    return _coordinates(features, sample.schema)


def _coordinates(features: FeatureTable, schema: pa.Schema) -> Selection:
    keys = features.extraction.source.table.mapped
    mapped = {key: names.find(column, schema.names) or column for key, column in keys.items()}
    return Selection(
        used=tuple(Feature(axis, mapped[axis]) for axis in ("latitude", "longitude")),
        described=(Feature("weight", mapped["weight"]),) if "weight" in mapped else (),
    )
