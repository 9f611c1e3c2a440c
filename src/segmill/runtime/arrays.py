"""Conversions between Arrow and NumPy.

`pyarrow.array` and `Array.to_numpy` import pandas, which takes as long as segmenting a small shop.
These go through buffers instead.
"""

import io
import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json
from numpy.typing import NDArray

Floats = NDArray[np.float64]

EPOCH = date(1970, 1, 1)


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A column as one plain array."""
    if isinstance(column, pa.ChunkedArray):
        chunks = column.chunks or [pa.nulls(0, column.type)]
        column = chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def to_numpy(column: pa.Array | pa.ChunkedArray, null: float = 0) -> NDArray[Any]:
    """Numbers or booleans, with `null` where they are missing."""
    array = whole(column)
    if not len(array):
        return np.empty(
            0, np.int64 if pa.types.is_null(array.type) else array.type.to_pandas_dtype()
        )
    if pa.types.is_boolean(array.type):
        return to_numpy(array.cast(pa.uint8())).view(bool)
    buffers = [None, array.buffers()[1]]
    values = np.from_dlpack(pa.Array.from_buffers(array.type, len(array), buffers, 0, array.offset))
    return np.where(to_numpy(array.is_valid()), values, null) if array.null_count else values


def from_numpy(values: NDArray[Any], valid: NDArray[np.bool_] | None = None) -> pa.Array:
    data = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    validity = None if valid is None or valid.all() else _bits(valid)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, data])


def strings(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def repeated(value: date | int | str, length: int) -> pa.Array:
    if isinstance(value, str):
        zeros = from_numpy(np.zeros(length, np.int32))
        return pa.DictionaryArray.from_arrays(zeros, strings([value]), safe=False)
    if isinstance(value, date):
        return repeated((value - EPOCH).days, length).view(pa.date32())
    return from_numpy(np.full(length, value, np.int32))


def small_table(rows: Iterable[Mapping[str, Any]], schema: pa.Schema) -> pa.Table:
    """Like `Table.from_pylist`, with NaN and infinity as null."""
    lines = "\n".join(
        json.dumps({key: _plain(row.get(key)) for key in schema.names}) for row in rows
    ).encode()
    if not lines:
        return pa.Table.from_batches([], schema)
    # The JSON reader knows timestamps but not dates.
    readable = [f.with_type(pa.timestamp("s")) if f.type == pa.date32() else f for f in schema]
    return pyarrow.json.read_json(
        io.BytesIO(lines),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines) + 1),
        pyarrow.json.ParseOptions(explicit_schema=pa.schema(readable)),
    ).cast(schema)


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, date):
        return value.isoformat()
    return None if isinstance(value, float) and not np.isfinite(value) else value


def _bits(flags: NDArray[np.bool_]) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))
