"""Frozen dataclasses as JSON files, and back."""

from functools import cache
from typing import Any

from pydantic import TypeAdapter


def dump(record: Any) -> bytes:
    return _adapter(record.__class__).dump_json(record, indent=1)


def plain(record: Any) -> Any:
    return _adapter(record.__class__).dump_python(record, mode="json")


def parse[Record](kind: type[Record], text: bytes) -> Record:
    return _adapter(kind).validate_json(text)  # type: ignore[arg-type]


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
