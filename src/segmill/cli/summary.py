"""A run, for people and for programs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from segmill.cli.terminal import paragraph, say, show_json, show_table
from segmill.errors import HeldError
from segmill.runtime import records
from segmill.store.manifest import Entry
from segmill.store.run import Run

_BOOKKEEPING = {"distributions", "digest", "changed_on", "preprocessing"}


def identity(entry: Entry) -> dict[str, Any]:
    return {"run_id": entry.run_id, "as_of": entry.as_of, "model_version": entry.model_version}


def as_json(run: Run, status: str) -> dict[str, Any]:
    summary = {key: value for key, value in records.plain(run).items() if key not in _BOOKKEEPING}
    summary["segments"].sort(key=lambda segment: segment["segment_id"])
    if run.forecast:
        summary["forecast"] = run.forecast.summary()
    return {"status": status, "held_because": run.held_because, **summary}


@contextmanager
def held_as_json(is_wanted: bool) -> Iterator[None]:
    try:
        yield
    except HeldError as held:
        if is_wanted:
            show_json(as_json(held.run, "held"))
        raise


def show_run(run: Run, in_full: bool = True) -> None:
    noun, groups = ("locations", "zones") if run.kind == "locations" else ("customers", "segments")
    segments = sorted(
        run.segments, key=lambda segment: (segment.segment_id < 0, segment.segment_id)
    )
    k = sum(segment.segment_id > 0 for segment in segments)
    say(f"{run.job_name}: {run.customers:,} {noun} in {k} {groups} as of {run.as_of}", style="bold")
    if run.totals:
        orders, spend = run.totals["orders"], run.totals["spend"]
        say(f"{orders:,.0f} orders and spend of {spend:,.2f} in the window")
    say("")
    has_revenue = any(segment.revenue_share is not None for segment in segments)
    rows = [
        [s.segment_id, s.segment_name, f"{s.size:,}", f"{s.share:.1%}"]
        + ["" if s.revenue_share is None else f"{s.revenue_share:.1%}"] * has_revenue
        + [f"{amount:,.0f}" for amount in (s.expected_spend, s.spend_at_risk) if amount is not None]
        for s in segments
    ]
    headers = ["Id", "Name", noun.capitalize(), "Share"] + ["Revenue"] * has_revenue
    if run.forecast and run.forecast.forecaster:
        headers += [f"Next {run.forecast.horizon_days} days", "At risk"]
    show_table(headers, rows, "rl".ljust(len(headers), "r"))
    say("")
    if not in_full:
        return
    for segment in segments[:12]:
        action = f" Next: {segment.action}" if segment.action else ""
        paragraph(f"{segment.segment_name}: {segment.description}{action}")
    say("")
    if run.refit_reason:
        paragraph(f"Fitted model v{run.model_version}, as {run.refit_reason}. {run.k_reason}")
    else:
        say(f"Scored with model v{run.model_version}.")
    if run.moved_share is not None:
        own = run.moved_share if run.behaviour_share is None else run.behaviour_share
        say(f"{own:.1%} of {noun} changed {groups[:-1]} since {run.previous_as_of}.")
        if relabelled := run.moved_share - own:
            say(f"The new model relabelled another {relabelled:.1%}.")
    if run.forecast:
        paragraph(run.forecast.verdict)
    if run.usefulness:
        paragraph(run.usefulness.verdict)
    for note in (*run.notes, *run.advice):
        paragraph(note)
    _show_reconciliation(run)


def _show_reconciliation(run: Run) -> None:
    if len(run.reconciliation) <= 2:
        say(*(f"All {line.rows:,} rows of the source count." for line in run.reconciliation[:1]))
        return
    has_money = run.reconciliation[0].amount is not None
    rows = [
        [f"Left out: {line.reason}" if line.part == "left_out" else line.reason.capitalize()]
        + [f"{line.rows:,}"]
        + [f"{line.amount or 0:,.2f}"] * has_money
        for line in run.reconciliation
    ]
    say("")
    show_table(["Reconciliation", "Rows"] + ["Amount"] * has_money, rows, "lr" + "r" * has_money)
