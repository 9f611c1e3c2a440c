"""The DAG that releases a held run or a preview, or undoes a rollback."""

from segmill.job import Job
from segmill.store.maintenance import release
from segmill.store.manifest import Entry
from segmill.tasks.deliver import delivering
from segmill.tasks.history import refresh_report


def run_publish(job: Job, run_id: str) -> Entry:
    with delivering(job):
        run = release(job, run_id)
    refresh_report(job, run.run_id)
    return run
