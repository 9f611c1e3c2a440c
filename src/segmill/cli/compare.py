"""`segmill compare`"""

from argparse import Namespace

from segmill.cli.terminal import paragraph, progress, say, show_json, show_table
from segmill.flows.compare import run_comparison
from segmill.job import load_job
from segmill.runtime import records

COLUMNS = {
    "k": "{}",
    "silhouette": "{:.2f}",
    "cohesion": "{:.2f}",
    "stability": "{:.2f}",
    "balance": "{:.2f}",
    "noise_share": "{:.0%}",
    "agreement": "{:.2f}",
    "seconds": "{:.1f}",
}
KEY = (
    "Silhouette is quality for round groups, and cohesion for any shape. Stability is the weakest "
    "segment's under resampling. Balance is the smallest segment over the largest. Agreement is "
    "with the job's own algorithm. 1 is the best of each."
)


def main(arguments: Namespace) -> None:
    job = load_job(arguments.config)
    with progress():
        comparison = run_comparison(job, arguments.as_of)
    if arguments.json:
        show_json(records.plain(comparison))
        return
    rows = [
        [entry.algorithm]
        + [
            "" if (value := getattr(entry, column)) is None else form.format(value)
            for column, form in COLUMNS.items()
        ]
        for entry in comparison.entries
        if not entry.problem
    ]
    headers = ["Algorithm", "k", *(column.split("_")[0].capitalize() for column in [*COLUMNS][1:])]
    show_table(headers, rows, "l" + "r" * len(COLUMNS))
    say("")
    paragraph(KEY)
    for entry in comparison.entries:
        if entry.problem:
            paragraph(f"{entry.algorithm} did not run: {entry.problem}")
    best = comparison.recommended
    say("", f'Recommended: algorithm = "{best.algorithm}" and k = {best.k}', style="bold")
    paragraph(comparison.reason)
