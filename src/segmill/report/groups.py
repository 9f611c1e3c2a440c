"""For a job with `by`: one page that compares its groups, and links to their reports."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date
from typing import Any
from urllib.parse import quote

from segmill.errors import DamageError
from segmill.job import Job
from segmill.report.data import ReportData, read_campaigns
from segmill.report.findings import for_readers, forecast_total
from segmill.report.rendering import render
from segmill.store import files
from segmill.store.store import Store

MARK = b"<footer>Made by segmill."


def write_overview(job: Job) -> None:
    """At the top of the store, unless a file of the user's has that name."""
    store, before = Store.of(job), MARK

    def link(name: str) -> str:
        folder = store.group(name).root
        return f"{folder.parent.name}/{folder.name}/current/report.html"

    with suppress(FileNotFoundError):
        before = (store.root / "report.html").read_bytes()
    if MARK in before and before != (page := overview_of(job, link)):
        files.write(store.root / "report.html", page)


def overview_of(job: Job, link: Callable[[str], str]) -> bytes:
    """`link` gives the path of a group's report, relative to the overview."""
    store = Store.of(job)
    rows = [_row(name, store.group(name), quote(link(name))) for name in store.groups()]
    rows.sort(key=lambda row: -(row["spend"] or row["customers"] or 0))
    runs = [row["run"] for row in rows if row["run"]]
    totals = {
        column: sum(filter(None, (row[column] for row in rows)))
        for column in ("customers", "spend", "expected", "at_risk")
    }
    return render(
        "groups.html",
        job_name=job.name,
        by=job.by,
        campaigns=read_campaigns(store, store.manifest(), date.max),
        rows=rows,
        totals=totals,
        as_of=max((run.as_of for run in runs), default=None),
        horizon_days=next((run.forecast.horizon_days for run in runs if run.forecast), None),
        noun="location" if runs and runs[0].kind == "locations" else "customer",
        group="zone" if runs and runs[0].kind == "locations" else "segment",
    )


def _row(name: str, store: Store, link: str) -> dict[str, Any]:
    row: dict[str, Any] = dict.fromkeys(("run", "customers", "spend", "expected", "at_risk"))
    row |= {"name": name, "link": link, "problem": None}
    try:
        manifest = store.manifest()
        current = manifest.current
        if held := [run for run in manifest.awaiting if not current or run.as_of >= current.as_of]:
            latest = store.run(max(held, key=lambda run: run.as_of))
            because = for_readers(latest.held_because or "")
            row["problem"] = f"A check held the run for {latest.as_of}. {because}"
        if current is None:
            return row | {"problem": row["problem"] or "It has no published night yet."}
        run = store.run(current)
    except DamageError:
        return row | {"problem": "Its results are damaged."}
    data = ReportData(store, manifest, store.folder(current), run, current.status)
    nights = manifest.nights
    return row | {
        "run": run,
        "customers": run.customers,
        "spend": run.totals.get("spend"),
        "expected": forecast_total(data, "expected_spend"),
        "at_risk": forecast_total(data, "spend_at_risk"),
        "k": len(data.segments),
        "top": max(data.described, key=lambda s: s.revenue_share or s.share, default=None),
        "is_refit": len(nights) > 1 and nights[-2].model_version != current.model_version,
    }
