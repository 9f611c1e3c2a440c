"""`segmill explain`"""

from argparse import Namespace
from itertools import groupby

from segmill.cli.terminal import paragraph, say, show_json, show_table
from segmill.delivery.explain import Explanation, Reason, Value, explain
from segmill.job import load_job
from segmill.runtime import machine, records
from segmill.segments.wording import number, percent
from segmill.tasks.deliver import prefect_blocks
from segmill.tasks.step import guarded

MOST_FEATURES = 10


def main(arguments: Namespace) -> None:
    job = load_job(arguments.config)
    with machine.configured(job.compute), prefect_blocks(), guarded("explain"):
        found = explain(job, arguments.id, arguments.run)
    if arguments.json:
        show_json(records.plain(found))
        return
    place = _segment(found.segment_id, found.segment_name)
    say(f"{found.entity_id} is in {place} as of {found.as_of}", style="bold")
    _show_segment(found)
    if forecast := found.forecast:
        paragraph(
            f"Next {forecast.horizon_days} days: the chance of a purchase is "
            f"{percent(forecast.purchase_probability)}, expected spend is "
            f"{number(forecast.expected_spend)} and spend at risk is "
            f"{number(forecast.spend_at_risk)}. {forecast.accuracy}"
        )
    say(*found.notes, style="yellow")
    if found.features:
        say("")
        # Five digits place a location to a few hundred metres.
        _show_reasons(found.features, digits=5 if job.source.kind == "locations" else 3)
    say("", "History", style="bold")
    rows = []
    for segment_id, stays in groupby(found.history, lambda stay: stay.segment_id):
        spell = list(stays)
        name = _segment(segment_id, spell[-1].segment_name)
        rows.append([spell[0].as_of, spell[-1].as_of, len(spell), name])
    show_table(["From", "To", "Nights", "Segment"], rows, "llrl")


def _show_segment(found: Explanation) -> None:
    for label, text in ("The segment", found.description), ("Next", found.action):
        if text:
            paragraph(f"{label}: {text}")
    if found.rule and found.rule_precision is not None and found.rule_coverage is not None:
        paragraph(
            f"Rule of thumb: {found.rule}. It fits {percent(found.rule_coverage)} of the segment, "
            f"and {percent(found.rule_precision)} of those whom it fits are in it."
        )
    if found.is_outlier and found.segment_id and found.segment_id > 0:
        say("This one is an outlier: assigned, but far from everyone whom the model learned from.")
    if second := found.runner_up:
        ratio = f", {second.distance_ratio:.2f} times as far" if second.distance_ratio else ""
        say(f"Runner-up: {_segment(second.segment_id, second.segment_name)}{ratio}.")


def _show_reasons(reasons: list[Reason], digits: int) -> None:
    def shown(value: Value) -> str:
        return number(value, digits) if isinstance(value, float) else value or "empty"

    rows = [
        [r.feature, *map(shown, (r.value, r.segment_centre, r.runner_up_centre)), _pull(r.pull)]
        for r in reasons[:MOST_FEATURES]
    ]
    show_table(["Feature", "Theirs", "Segment", "Runner-up", "Speaks for"], rows, "lrrrl")
    if len(reasons) > MOST_FEATURES:
        say(f"--json lists the other {len(reasons) - MOST_FEATURES} features.")


def _pull(pull: float) -> str:
    if abs(pull) < 0.005:
        return ""
    return f"the {'segment' if pull > 0 else 'runner-up'} ({abs(pull):.0%})"


def _segment(segment_id: int | None, name: str | None) -> str:
    return "no zone" if segment_id is None else f"{name} (segment {segment_id})"
