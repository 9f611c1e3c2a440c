"""`segmill assign`"""

from argparse import Namespace

from segmill.cli.terminal import say, show_json, show_table
from segmill.delivery.assign import assign_file
from segmill.job import load_job
from segmill.runtime import machine, records
from segmill.tasks.deliver import prefect_blocks
from segmill.tasks.step import guarded


def main(arguments: Namespace) -> None:
    job = load_job(arguments.config)
    with machine.configured(job.compute), prefect_blocks(), guarded("assign"):
        done = assign_file(job, arguments.file, arguments.output, arguments.run, arguments.as_of)
    if arguments.json:
        show_json(records.plain(done))
        return
    say(f"Scored {done.rows:,} rows with model v{done.model_version}, as of {done.as_of}.", "")
    show_table(
        ["Id", "Name", "Rows", "Share"],
        [
            [s.segment_id, s.segment_name, f"{s.size:,}", f"{s.size / done.rows:.1%}"]
            for s in done.segments
        ],
        "rlrr",
    )
    say("", *done.notes, f"Outliers: {done.outliers:,}. Wrote {done.output}.")
