"""`segmill export`"""

from argparse import Namespace

from segmill.cli.terminal import say, show_json
from segmill.delivery.export import Audience, export
from segmill.job import load_job
from segmill.runtime import machine, records
from segmill.tasks.step import guarded


def main(arguments: Namespace) -> None:
    job = load_job(arguments.config)
    audience = Audience(
        arguments.segment or (),
        arguments.moved_from,
        arguments.moved_to,
        arguments.since,
        arguments.any_cause,
    )
    with machine.configured(job.compute), guarded("export"):
        done = export(job, arguments.output, audience, arguments.run, arguments.control)
    if arguments.json:
        show_json(records.plain(done))
        return
    movers = f" who moved since {done.moved_since}" if done.moved_since else ""
    say(f"Wrote {done.rows:,} customers{movers}, as of {done.as_of}, to {done.output}.")
    if done.control_rows is not None:
        say(f"{done.control_rows:,} are marked is_control: leave them out of the campaign.")
    say(*done.notes)
