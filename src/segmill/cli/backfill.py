"""`segmill backfill`"""

from argparse import Namespace

from segmill.cli import tracking
from segmill.cli.summary import held_as_json
from segmill.cli.terminal import say, show_json
from segmill.delivery.alerts import load_job_or_alert
from segmill.flows.nights import run_backfill
from segmill.runtime import records


def main(arguments: Namespace) -> None:
    job = load_job_or_alert(arguments.config)
    nights = arguments.start, arguments.end, arguments.every, arguments.force
    with held_as_json(arguments.json):
        outcome = tracking.compute(arguments, "backfill", lambda: run_backfill(job, *nights))
    if arguments.json:
        show_json(records.plain(outcome))
        return
    say(f"Nights published: {len(outcome.computed)}. Already done: {len(outcome.already_done)}.")
    if early := outcome.too_early:
        say(f"Passed over {len(early)} up to {early[-1]}, when there were too few customers.")
    if ahead := outcome.not_ended:
        say(f"Stopped before {ahead[0]}, since that day has not ended.")
