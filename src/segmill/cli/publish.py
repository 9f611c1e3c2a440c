"""`segmill publish`"""

from argparse import Namespace

from segmill.cli.summary import identity
from segmill.cli.terminal import progress, say, show_json
from segmill.flows.publish import run_publish
from segmill.job import load_job


def main(arguments: Namespace) -> None:
    with progress():
        run = run_publish(load_job(arguments.config), arguments.run)
    if arguments.json:
        show_json(identity(run))
    else:
        say(f"Published run {run.run_id}: the night of {run.as_of}, model v{run.model_version}.")
