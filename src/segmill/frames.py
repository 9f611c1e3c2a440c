"""pandas, Polars and Arrow tables, in and out."""

from typing import Any

import pandas as pd
import pyarrow as pa

from segmill.errors import InputError


def as_arrow(frame: Any) -> pa.Table:
    try:
        if isinstance(frame, pd.DataFrame):
            return pa.Table.from_pandas(frame.rename(columns=str), preserve_index=False)
        return pa.table(frame)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(
            f"Expected a pandas, Polars or Arrow table with one type per column: {error}"
        ) from None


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
