"""`segmill rollback`"""

from argparse import Namespace

from segmill.cli.terminal import say, show_json
from segmill.job import load_job
from segmill.store.steering import roll_back


def main(arguments: Namespace) -> None:
    run = roll_back(load_job(arguments.config), arguments.to)
    if arguments.json:
        show_json({"run_id": run.run_id, "as_of": run.as_of, "model_version": run.model_version})
    else:
        say(f"Back at run {run.run_id}: the night of {run.as_of}, model v{run.model_version}.")
