"""The largest inputs that segmill accepts. docs/configuration.md states them."""

MAX_COLUMNS = 2_000
MAX_FEATURES = 500
MAX_CATEGORY_LEVELS = 50
MAX_K = 500
MAX_BACKFILL_NIGHTS = 5_000
