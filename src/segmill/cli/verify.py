"""`segmill verify`"""

from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from segmill.cli.terminal import progress, say, show_json
from segmill.errors import DamageError, SegmillError
from segmill.flows.verify import run_verify
from segmill.job import load_job
from segmill.runtime import records
from segmill.store.store import Store
from segmill.store.verification import find_damage


def main(arguments: Namespace) -> None:
    with progress():
        found = run_verify(load_job(arguments.config), arguments.repair, arguments.recompute)
    if arguments.json:
        show_json(records.plain(found))
    else:
        say(*found.repaired)
        say(*found.lost, style="yellow")
        say(*found.problems, style="red")
    if found.problems and arguments.repair:
        raise DamageError(found.problems[0], "It could not be repaired.")
    if found.problems:
        more = f" Problems in all: {len(found.problems):,}." if found.problems[1:] else ""
        raise DamageError(found.problems[0] + more)
    if not arguments.json:
        say(f"The {'rest of the ' * bool(found.lost)}store is sound. Runs checked: {found.runs:,}.")
        if found.lost:
            say("To compute a night again with today's settings: segmill run --as-of DATE")
        if arguments.recompute:
            say("Nothing in the latest night differs from a full computation.")


def blame_damage(job_file: Path, error: Exception) -> None:
    """Raises an error that names a damaged file, if one may have caused this error."""
    damage = []
    with suppress(Exception):
        store = Store.of(load_job(job_file))
        for part in store, *map(store.group, store.groups()):
            damage += find_damage(part, part.manifest(), in_full=False)
    if isinstance(error, SegmillError):
        damage = [each for each in damage if str(each.folder / each.name) in error.private]
    if damage:
        raise DamageError(f"{damage[0]}.") from None
