"""Each customer's shares of spend by category, which "categories" in `use` stands for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from zlib import crc32

from segmill.errors import InputError
from segmill.features.spec import Extraction
from segmill.limits import MAX_CATEGORIES
from segmill.runtime import database
from segmill.sources import expressions
from segmill.sources.table import SourceTable

WORD, PREFIX = "categories", "category_share_"
MOST_FEATURES, LEAST_SHARE = 12, 0.01
NEWCOMER_SHARE = 0.05
LONGEST_NAME_BYTES = 63
"""PostgreSQL cuts a longer column name."""


def with_category_shares(extraction: Extraction) -> Extraction:
    """The same extraction, with "categories" replaced by one SQL feature for each main category."""
    spec, table = extraction.spec, extraction.source.table
    use = spec.settings.use or ()
    # A feature of the job's own, or a joined column, may have the same name.
    if WORD not in use or WORD in spec.settings.sql or not spec.wants(WORD):
        return extraction
    if "category" not in table.mapped:
        if extraction.source.joined:
            return extraction
        raise InputError(f'"{WORD}" in use under [features] needs category under [source].')
    categories, shares = _sales(extraction)
    earlier = [
        feature.name
        for feature in spec.reference
        if feature.name.startswith(PREFIX) and feature.name not in spec.settings.sql
    ]
    chosen = _choose(shares, earlier)
    sql = {name: _share(table, categories.get(name, [])) for name in (*chosen, *earlier)}
    use = tuple(name for word in use for name in (chosen if word == WORD else [word]))
    return replace(extraction, spec=spec.with_settings(use=use, sql=sql | spec.settings.sql))


def _sales(extraction: Extraction) -> tuple[dict[str, list[str]], dict[str, float]]:
    """By feature name: the spellings of its category, and their share of the window's sales."""
    first = extraction.spec.day_before_window(extraction.as_of) + timedelta(1)
    table = extraction.source.rows_between(first, extraction.as_of)
    lines = expressions.order_lines(table)
    query = database.render("segments/category_sales", lines=lines, most=MAX_CATEGORIES)
    categories: dict[str, list[str]] = {}
    shares: dict[str, float] = {}
    with database.connect(extraction.scratch, table.timezone) as connection:
        for category, share in connection.execute(query).fetchall():
            categories.setdefault(name := _feature_name(category), []).append(category)
            shares[name] = shares.get(name, 0) + share
    return categories, shares


def _choose(shares: Mapping[str, float], earlier: Sequence[str]) -> Sequence[str]:
    """Changing categories forces a refit, so the model's are kept unless a large one is missing."""
    ranked = sorted(shares, key=lambda name: -shares[name])
    largest_other = next((shares[name] for name in ranked if name not in earlier), 0)
    if earlier and largest_other < max(NEWCOMER_SHARE, 2 * min(shares.get(n, 0) for n in earlier)):
        return earlier
    return [name for name in ranked[:MOST_FEATURES] if shares[name] >= LEAST_SHARE] or ranked[:1]


def _feature_name(category: str) -> str:
    words = "_".join(re.findall(r"[^\W_]+", category.lower()))
    name = (PREFIX + words).encode()
    if words and len(name) <= LONGEST_NAME_BYTES:
        return name.decode()
    start = name[: LONGEST_NAME_BYTES - 9].decode(errors="ignore")
    return f"{start}_{crc32(category.encode()):08x}"


def _share(table: SourceTable, spellings: list[str]) -> str:
    amount, category = expressions.amount(table), expressions.key(table, "category")
    sold = f"{amount} > 0 and isfinite({amount}) and {category} is not null"
    # $as_of in a job's SQL is replaced by the night. That must not happen in a category's name.
    texts = database.literal(sorted(spellings)).replace("$", "' || chr(36) || '")
    own = (
        f"case when list_contains({texts}::varchar[], {category}::varchar) then {amount} else 0 end"
    )
    return f"round(sum({own}) filter ({sold}) / sum({amount}) filter ({sold}), 6)"
