"""A digest of a source's orders."""

from datetime import date
from hashlib import sha256

from segmill.features.spec import Extraction


def digest(extraction: Extraction, as_of: date) -> str:
    days = [(day.day, day.detail_checksum) for day in extraction.source.through(as_of)]
    return sha256(repr(days).encode()).hexdigest()[:32]
