"""The order history that runs keep in `history/`, so that later nights need not read it again.

The source can always stand in for it. So it has no copy, and is deleted rather than repaired.
"""

from collections.abc import Iterable
from pathlib import Path

from segmill.store import backup, files
from segmill.store.backup import HISTORY


def runs_referred_to(run: Path) -> set[Path]:
    """A run's folder, and those of the runs whose history it builds on."""
    try:
        state = (run / HISTORY / "state.json").read_bytes().decode(errors="replace")
    except FileNotFoundError:
        return set()
    return {run, *(run.parent / run_id for run_id in backup.RUN_ID.findall(state))}


def delete(runs: Iterable[Path]) -> None:
    for run in runs:
        files.remove(run / HISTORY, list(files.sizes_in(run / HISTORY)))
