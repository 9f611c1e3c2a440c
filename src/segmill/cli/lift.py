"""`segmill lift`"""

from argparse import Namespace

from segmill.campaigns.effect import Effect
from segmill.cli.terminal import paragraph, progress, say, show_json, show_table
from segmill.flows.campaigns import run_lift
from segmill.job import load_job
from segmill.runtime import records


def main(arguments: Namespace) -> None:
    with progress():
        lift = run_lift(load_job(arguments.config), arguments.name, arguments.days)
    if arguments.json:
        show_json(records.plain(lift))
        return
    say(f"{lift.campaign}: the {lift.days} days after {lift.as_of}", style="bold")
    paragraph(lift.verdict)
    if lift.spend.lift is None:
        return
    parts = [lift.overall, *(lift.segments if lift.segments[1:] else ())]
    rows = [
        [
            part.segment_id or "",
            part.segment_name or "Everyone",
            f"{part.contacted:,}",
            f"{part.control:,}",
            _text(part.spend, 1),
            _text(part.purchase_rate, 100),
        ]
        for part in parts
    ]
    say("")
    show_table(
        ["Id", "Segment", "Contacted", "Control", "Extra spend each", "Purchase rate, points"],
        rows,
        "rlrrrr",
    )
    total = [
        each * lift.contacted
        for each in (lift.spend.lift, lift.spend.low or 0, lift.spend.high or 0)
    ]
    say(
        "", "Extra spend in all: {:+,.0f} ({:+,.0f} to {:+,.0f}). Intervals are 95%.".format(*total)
    )
    if lift.segments[1:]:
        say("Among many segments, one in twenty will seem to show an effect by chance.")


def _text(effect: Effect, scale: int) -> str:
    figures = [scale * each for each in (effect.lift, effect.low, effect.high) if each is not None]
    return "{:+,.1f} ({:+,.1f} to {:+,.1f})".format(*figures) if figures else "too few"
