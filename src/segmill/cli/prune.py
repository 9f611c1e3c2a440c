"""`segmill prune`"""

from argparse import Namespace

from segmill import records
from segmill.cli.terminal import say, show_json
from segmill.job import load_job
from segmill.store.steering import prune


def main(arguments: Namespace) -> None:
    pruned = prune(load_job(arguments.config), arguments.keep_days, arguments.dry_run)
    if arguments.json:
        show_json(records.plain(pruned))
        return
    verb = "Would delete" if arguments.dry_run else "Deleted"
    say(
        f"{verb} {len(pruned.runs)} runs and {len(pruned.models)} models.",
        f"Nights kept: {pruned.nights_left}.",
    )
    if arguments.dry_run:
        say(*(f"  {name}" for name in pruned.runs + pruned.models))
