"""pandas, Polars and Arrow tables, in and out."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from segmill.errors import InputError


def as_arrow(frame: Any) -> pa.Table:
    try:
        if isinstance(frame, pd.DataFrame):
            frame = pa.Table.from_pandas(frame.rename(columns=str), preserve_index=False)
        table = pa.table(frame)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(
            f"Expected a pandas, Polars or Arrow table with one type per column: {error}"
        ) from None
    return pa.table(list(map(_plain, table.columns)), table.column_names)


def as_pandas(table: pa.Table, index_of: Any = None) -> pd.DataFrame:
    """With the index of `index_of`, if that is a pandas frame of the same rows."""
    plain = [
        f.with_type(f.type.value_type) if pa.types.is_dictionary(f.type) else f
        for f in table.schema
    ]
    frame = table.cast(pa.schema(plain)).to_pandas()
    if "segment_id" in frame and table["segment_id"].null_count:
        frame["segment_id"] = frame["segment_id"].astype("Int32")
    return frame.set_axis(index_of.index) if isinstance(index_of, pd.DataFrame) else frame


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Durations as days; and as plain text, the text and categories of Polars and `pandas.cut`."""
    if pa.types.is_duration(column.type):
        ticks = np.timedelta64(1, "D") / np.timedelta64(1, column.type.unit)
        return pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), ticks)
    if column.type in (pa.string_view(), pa.binary_view()):
        return column.cast(
            pa.large_string() if column.type == pa.string_view() else pa.large_binary()
        )
    levels = column.type.value_type if pa.types.is_dictionary(column.type) else None
    if levels == pa.string_view() or isinstance(levels, pa.ExtensionType):
        texts = [
            pa.array(chunk.dictionary.to_pandas().map(str), pa.string()).take(chunk.indices)
            for chunk in column.chunks
        ]
        return pa.chunked_array(texts, pa.string())
    return column
