"""How `segmill run --preview` shows its run."""

from segmill.cli.summary import show_run
from segmill.cli.terminal import paragraph, say, show_table
from segmill.store.run import Preview, Run


def show_preview(run: Run, report: str) -> None:
    assert run.preview
    show_run(run)
    if run.preview.against:
        say(
            "",
            f"From the segments of run {run.preview.against} (rows) to the new ones",
            style="bold",
        )
        _show_flows(run, run.preview)
        lost = ", ".join(f'"{name}"' for name in run.preview.lost_names)
        say(
            "",
            f"Names that their segments would lose: {lost}." if lost else "No name would be lost.",
        )
    failed = [check for check in run.checks if not check.passed]
    say("", f"Checks: {len(run.checks) - len(failed)} of {len(run.checks)} passed.")
    for check in failed:
        paragraph(f"{check.name} would hold the night: {check.message}")
    say("", f"Nothing was published. To accept this run: segmill publish {run.run_id}")
    say(f"  Report: {report}")


def _show_flows(run: Run, preview: Preview) -> None:
    counts = {(flow.from_segment_id, flow.to_segment_id): flow.customers for flow in preview.flows}
    rows = {each: f"{each} {name}" for each, name in sorted(preview.names.items())} | {None: "New"}
    columns = {each: str(each) for each in sorted(run.names)} | {None: "Gone"}
    columns = {each: text for each, text in columns.items() if any(each == to for _, to in counts)}
    cells = [
        [label, *(f"{counts[old, new]:,}" if (old, new) in counts else "" for new in columns)]
        for old, label in rows.items()
        if any(old == origin for origin, _ in counts)
    ]
    show_table(["", *columns.values()], cells, "l" + "r" * len(columns))
