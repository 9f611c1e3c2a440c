"""DuckDB instances. Starting one takes longer than most queries, so each is emptied and reused."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import duckdb

MOST_IDLE = 4
_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    # Scratch files are rewritten under the same names.
    "enable_external_file_cache": False,
    "python_enable_replacements": False,
}
_idle: list[duckdb.DuckDBPyConnection] = []


@contextmanager
def borrowed() -> Iterator[duckdb.DuckDBPyConnection]:
    """An instance that nothing else is using. Make tables only in a database that you attach."""
    try:
        instance = _idle.pop()
    except IndexError:
        instance = duckdb.connect(config=_SETTINGS)
    with ExitStack() as closing:
        closing.enter_context(instance)
        yield instance
        if len(_idle) < MOST_IDLE and _empty(instance):
            closing.pop_all()
            _idle.append(instance)


def _empty(instance: duckdb.DuckDBPyConnection) -> bool:
    """False for an instance that has spilled, since it then cannot leave its folder."""
    try:
        if instance.filesystem_is_registered("s3"):
            instance.unregister_filesystem("s3")
        for (name,) in instance.execute("pragma show_databases").fetchall():
            if name != "memory":
                instance.execute(f'detach "{name.replace('"', '""')}"')
        # With one thread it has none of its own, which would not survive a fork.
        instance.execute("set threads = 1; set temp_directory = ''")
    except duckdb.Error:
        return False
    return True
