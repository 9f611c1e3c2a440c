"""`segmill sql`"""

from argparse import Namespace

from segmill.delivery.query import model_query
from segmill.job import load_job
from segmill.store.store import Store


def main(arguments: Namespace) -> None:
    job = load_job(arguments.config)
    store = Store.of(job)
    entry = store.entry(arguments.run)
    print(
        model_query(store.model(entry), entry.as_of, arguments.dialect, bool(job.model.stickiness))
    )
