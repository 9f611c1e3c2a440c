"""The few plain statements that a report opens with."""

from dataclasses import dataclass
from datetime import date

from segmill.model.algorithms.choice import STABLE
from segmill.report.data import ReportData
from segmill.report.heat import Heat
from segmill.report.movement import Movement
from segmill.report.picture import FEWEST_IN_SEGMENT
from segmill.segments.wording import capitalized, listed, number, percent
from segmill.store.run import Backtest, SegmentSummary, Standing

MOST_FINDINGS = 4
STANDINGS: dict[Standing, str] = {
    "The segments win": "The segments predict spend better than simple rules",
    "It is a tie": "A simple rule predicts spend about as well",
    "A simpler rule wins": "A simpler rule predicts spend better",
    "Nothing predicts it": "Neither segments nor simple rules predict spend",
}


@dataclass(frozen=True)
class Finding:
    topic: str
    headline: str
    detail: str


def findings(data: ReportData, movement: Movement, heat: Heat | None) -> list[Finding]:
    found = [_weight(data), _trust(data)]
    if data.run.previous_as_of:
        found.append(_change(data, movement, data.run.previous_as_of))
    if isinstance(backtest := data.run.usefulness, Backtest):
        found.append(_use(backtest))
    if len(found) < MOST_FINDINGS:
        found[1:1] = _reach(data) if data.zones else _contrast(heat)
    return found


def long_date(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def _segments(data: ReportData) -> list[SegmentSummary]:
    return [segment for segment in data.run.segments if segment.segment_id > 0]


def _weight(data: ReportData) -> Finding:
    segments, nouns = _segments(data), f"{data.noun}s"
    earning = [s for s in segments if s.revenue_share and s.size >= FEWEST_IN_SEGMENT]
    if earning:
        top = max(earning, key=lambda segment: segment.revenue_share or 0)
        return Finding(
            "Who matters most?",
            f"{percent(top.share)} of {nouns} bring {percent(top.revenue_share or 0)} of revenue",
            f"They are the {top.size:,} in “{top.segment_name}”. {top.action}",
        )
    smallest, *_, largest = sorted(segments * 2, key=lambda segment: segment.size)
    return Finding(
        "How do they divide?",
        f"The largest {data.group} holds {percent(largest.share)} of {nouns}",
        f"“{largest.segment_name}” has {largest.size:,}. "
        f"The smallest, “{smallest.segment_name}”, has {smallest.size:,}.",
    )


def _contrast(heat: Heat | None) -> list[Finding]:
    if not heat or not (row := heat.outcome or heat.clearest) or row.lowest == row.highest:
        return []
    low, high = row.cells[row.lowest][0], row.cells[row.highest][0]
    lowest, highest = heat.keys[row.lowest].name, heat.keys[row.highest].name
    topic, subject = "What sets them apart?", row.label
    if heat.outcome:
        topic, subject = "How do outcomes differ?", f"The “{subject.removesuffix(': yes')}” rate"
    detail = f"Those are the averages of “{lowest}” and “{highest}”, against {row.overall} overall."
    return [Finding(topic, f"{subject} runs from {low} to {high}", detail)]


def _reach(data: ReportData) -> list[Finding]:
    told = [s for s in _segments(data) if s.size >= FEWEST_IN_SEGMENT]
    radii = sorted((s.zone.radius_km, s.segment_name) for s in told if s.zone)
    if len(radii) < 2:
        return []
    (least, tightest), *_, (most, widest) = radii
    return [
        Finding(
            "How far do they reach?",
            f"The widest zone reaches {number(most, 2)} km from its centre",
            f"That is “{widest}”. The tightest, “{tightest}”, reaches {number(least, 2)} km.",
        )
    ]


def _trust(data: ReportData) -> Finding:
    group = data.group
    measured = {s.segment_name: s.stability for s in _segments(data) if s.stability is not None}
    shaky = [f"“{name}”" for name, stability in measured.items() if stability < STABLE]
    some = listed(shaky) if len(shaky) <= 2 else f"{len(shaky)} of them"
    if shaky:
        verdict, detail = (
            "not all stable",
            f"The borders of {some} move when the data are resampled.",
        )
    elif measured:
        verdict, detail = "stable", f"Each {group} is found again when the data are resampled."
    else:
        verdict, detail = "untested", "Their stability was not measured."
    # Zones divide the ground, and are no worse for dividing one town.
    if not data.zones and data.run.clear_groups:
        verdict = "distinct and stable" if verdict == "stable" else f"distinct, but {verdict}"
        detail += " The customers thin out between them."
    elif not data.zones:
        verdict = "stable " * (verdict == "stable") + "slices with no gaps between them"
        detail += " A customer near a border could be on either side."
    return Finding("Can they be trusted?", f"The {group}s are {verdict}", detail)


def _use(backtest: Backtest) -> Finding:
    ours, *rules = backtest.contenders
    others = listed([f"{rule.said} for {rule.method}" for rule in rules]).replace("RFM", "the RFM")
    detail = (
        f"They explain {ours.said} of the differences in spend over the next {backtest.days} days"
    )
    return Finding("Are they useful?", STANDINGS[backtest.standing], f"{detail}, against {others}.")


def _change(data: ReportData, movement: Movement, previous: date) -> Finding:
    run = data.run
    parts = []
    if movement.flows:
        top = movement.flows[0]
        parts.append(
            f"The largest move was {top.size:,} from “{top.old.name}” to “{top.new.name}”."
        )
    if movement.arrived or movement.departed:
        arrived, left = (f"{n:,}" if n else "none" for n in (movement.arrived, movement.departed))
        parts.append(capitalized(f"{arrived} arrived and {left} left."))
    if run.refit_reason:
        parts.append(f"The model was refitted, as {run.refit_reason}.")
    since = f"since {long_date(previous)}"
    if run.moved_share is None:
        headline = f"no {data.noun} has stayed {since}"
    else:
        who = f"{run.moved_share:.1%}" if run.moved_share else f"no {data.noun}"
        headline = f"{who} changed {data.group} {since}"
    return Finding(
        "What changed?", capitalized(headline), " ".join(parts) or "The model is the same too."
    )
