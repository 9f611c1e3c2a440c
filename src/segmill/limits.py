"""The largest inputs that segmill accepts. docs/configuration.md states them."""

MAX_COLUMNS = 2_000
MAX_FEATURES = 500
MAX_CATEGORY_LEVELS = 50
MAX_K = 500
MAX_RULES = 100
MAX_BACKFILL_NIGHTS = 5_000
MAX_LINE_BYTES = 2_000_000
MAX_WORKBOOK_BYTES = 500_000_000
MAX_SHEET_ROWS = 1_048_576
MAX_SHEET_CELLS = 20_000_000
MAX_CATEGORIES = 1_000
"""Of goods. Those with less spend are pooled in `segment_categories`."""
MAX_FORGOTTEN_AT_ONCE = 1_000_000
MAX_GROUPS = 1_000
