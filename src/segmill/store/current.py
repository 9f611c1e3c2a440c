"""`current/` as a folder of copies, where it cannot be a link: in a bucket, and on Windows."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

from segmill.runtime import filesystem, machine
from segmill.store import backup, files


def copy_run(run: Path, current: Path, scratch: Path) -> None:
    """Make `current` hold a run's files, in place of those of the run before."""
    names = backup.written_files(run, backup.read(run), files.sizes_in(run))
    names = [name for name in names if not backup.is_history(name)]
    files.remove(current, [name for name in copied_files(current) if name not in names])

    def copy(name: str) -> None:
        if filesystem.is_remote(current):
            filesystem.copy(run / name, current / name)
        else:
            staged = scratch / f"current-{names.index(name)}"
            files.replace(Path(shutil.copyfile(run / name, staged)), current / name)

    # It goes first because it says whose files these are, should the copying be cut short.
    copy("run.json")
    list(machine.in_parallel(copy, [name for name in names if name != "run.json"]))


def copied_files(current: Path) -> list[str]:
    """The files that segmill put in `current`. There are none if it is a link."""
    if current.is_symlink() or not (present := files.sizes_in(current)):
        return []
    listed = None
    with suppress(FileNotFoundError, ValueError, KeyError):
        run_id = json.loads((current / "run.json").read_bytes())["run_id"]
        listed = backup.read(current.parent / "runs" / run_id)
    return backup.written_files(current, listed, present)
