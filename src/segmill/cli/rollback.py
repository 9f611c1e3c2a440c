"""`segmill rollback`"""

from argparse import Namespace

from segmill.cli.summary import identity
from segmill.cli.terminal import paragraph, progress, say, show_json
from segmill.job import load_job
from segmill.store.maintenance import roll_back
from segmill.store.store import Store
from segmill.tasks.deliver import delivering


def main(arguments: Namespace) -> None:
    job = load_job(arguments.config)
    before = Store.of(job).manifest().nights
    with progress(), delivering(job):
        run = roll_back(job, arguments.to)
    undone = [n.run_id for n in before if n.as_of >= run.as_of and n.run_id != run.run_id]
    if arguments.json:
        show_json({**identity(run), "taken_back": undone})
        return
    say(f"Back at run {run.run_id}: the night of {run.as_of}, model v{run.model_version}.")
    if undone:
        paragraph(f"Took back {', '.join(undone)}. `segmill publish RUN` restores a run.")
