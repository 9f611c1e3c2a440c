"""`segmill sql`"""

from argparse import Namespace

from segmill.cli.summary import identity
from segmill.cli.terminal import show_json
from segmill.delivery.query import model_query
from segmill.job import load_job
from segmill.store.store import Store


def main(arguments: Namespace) -> None:
    job = load_job(arguments.config)
    store = Store.of(job)
    entry = store.entry(arguments.run)
    model = store.model(entry)
    query = model_query(model, entry.as_of, arguments.dialect, bool(job.model.stickiness))
    if arguments.json:
        show_json({**identity(entry), "sql": query})
    else:
        print(query)
