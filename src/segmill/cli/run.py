"""`segmill run`"""

import os
from argparse import Namespace
from functools import partial

from segmill.cli import tracking
from segmill.cli.preview import show_preview
from segmill.cli.summary import as_json, held_as_json, show_run
from segmill.cli.terminal import say, show_json
from segmill.delivery.alerts import load_job_or_alert
from segmill.flows.night import run_job
from segmill.flows.preview import run_preview
from segmill.job import Job
from segmill.store.run import Run
from segmill.store.store import Store


def main(arguments: Namespace) -> None:
    job = load_job_or_alert(arguments.config)
    in_process = partial(
        run_preview if arguments.preview else run_job, job, arguments.as_of, arguments.refit
    )
    with held_as_json(arguments.json):
        run = tracking.compute(arguments, "segment", in_process)
    if arguments.preview:
        report = f"{Store.of(job).root}/runs/{run.run_id}/report.html"
        if arguments.json:
            show_json(as_json(run, "preview") | {"report": report})
        else:
            show_preview(run, report)
    elif arguments.json:
        show_json(as_json(run, "published"))
    else:
        show_published(job, run)
        if not arguments.as_of and (age := (job.source.today() - run.as_of).days) > 2:
            say(f"The data ended {age:,} days ago, so that day was taken as the night.")


def show_published(job: Job, run: Run) -> None:
    show_run(run)
    store = Store.of(job)
    root, current = job.store, store.entry()
    if "://" not in root:
        root = min(os.path.relpath(store.root), str(store.root), key=len)
    folder = "current" if current.run_id == run.run_id else f"runs/{run.run_id}"
    say("", f"Passed its checks and published run {run.run_id}.")
    if folder != "current":
        say(f"The latest night is still {current.as_of}.")
    say(f"  Tables:  {root}/{folder}/", f"  Report:  {root}/{folder}/report.html")
    say(f"  History: {root}/catalog.duckdb")
