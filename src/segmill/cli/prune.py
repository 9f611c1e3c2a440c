"""`segmill prune`"""

from argparse import Namespace
from contextlib import nullcontext

from segmill.cli.terminal import progress, say, show_json
from segmill.job import load_job
from segmill.runtime import records
from segmill.store.maintenance import prune
from segmill.tasks.deliver import delivering


def main(arguments: Namespace) -> None:
    job = load_job(arguments.config)
    with progress(), nullcontext() if arguments.dry_run else delivering(job):
        pruned = prune(job, arguments.keep_days, arguments.dry_run)
    if arguments.json:
        show_json(records.plain(pruned))
        return
    verb = "Would delete" if arguments.dry_run else "Deleted"
    say(
        f"{verb} runs: {len(pruned.runs)}. Models: {len(pruned.models)}.",
        f"Nights kept: {pruned.nights_left}.",
    )
    if arguments.dry_run:
        say(*(f"  {name}" for name in pruned.runs + pruned.models))
