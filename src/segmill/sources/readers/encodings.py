"""Recognizes the legacy encodings outside Western Europe by the words that exports use.

Statistics on letters fail here, since most of an export is digits and names.
"""

import tomllib
from contextlib import suppress
from pathlib import Path


def by_words(sample: bytes) -> str | None:
    usual = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    found = {}
    for encoding, words in usual.items():
        with suppress(UnicodeDecodeError):
            text = sample.decode(encoding).lower()
            found[encoding] = sum(word in text for word in words.split())
    best = max(found, key=found.__getitem__, default=None)
    return best if best and found[best] >= 2 else None
