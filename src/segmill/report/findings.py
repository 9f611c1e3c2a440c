"""The few plain statements that a report opens with."""

import re
from dataclasses import dataclass
from datetime import date

from segmill.model.algorithms.choice import STABLE
from segmill.report.data import ReportData
from segmill.report.heat import Heat
from segmill.report.refits import Refit
from segmill.segments.wording import capitalized, listed, number, percent
from segmill.segments.zones import WIDEST_KM
from segmill.store.run import Standing

MOST_FINDINGS = 4
STANDINGS: dict[Standing, str] = {
    "The segments win": "The segments predict spend better than simple rules",
    "It is a tie": "A simple rule predicts spend about as well",
    "A simpler rule wins": "A simpler rule predicts spend better",
    "Nothing predicts it": "Neither segments nor simple rules predict spend",
}
# Advice on settings and commands, and what a finding or the heading says in its own words.
_NOT_FOR_THE_REPORT = re.compile(
    r"\[\[?(?:source|features|model|checks|forecast|segments|rules)\b|`segmill |(?<!\S)--[a-z]"
    r"|^The data hold no clear groups|^Some borders move|^Too wide to deliver|^Gave no zone"
)


@dataclass(frozen=True)
class Finding:
    topic: str
    headline: str
    detail: str


def findings(data: ReportData, heat: Heat | None, refits: list[Refit]) -> list[Finding]:
    """Money and change come first. The others fill the places that are left."""
    first = [_expected(data), _at_risk(data), _weight(data), _change(data, refits)]
    found = [finding for finding in first if finding]
    rest = [_reach(data) if data.is_map else _contrast(heat), trust(data)]
    return (found + [finding for finding in rest if finding])[:MOST_FINDINGS]


def for_readers(text: str) -> str:
    sentences = re.split(r"(?<=[.?]) (?=[A-Z`])", text)
    return " ".join(each for each in sentences if not _NOT_FOR_THE_REPORT.search(each))


def long_date(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def money(amount: float) -> str:
    """For a forecast, which is not known to more than three figures."""
    for size, word in (1e12, "trillion"), (1e9, "billion"), (1e6, "million"):
        if abs(amount) >= 0.9995 * size:
            return f"{number(amount / size)} {word}"
    return number(float(f"{amount:.3g}"))


def forecast_total(data: ReportData, column: str) -> float | None:
    amounts = [getattr(segment, column) for segment in data.run.segments]
    return None if amounts.count(None) == len(amounts) else sum(filter(None, amounts))


def trust(data: ReportData) -> Finding:
    group = data.group
    measured = {s.segment_name: s.stability for s in data.segments if s.stability is not None}
    shaky = [f"“{name}”" for name, stability in measured.items() if stability < STABLE]
    if shaky:
        some = listed(shaky) if len(shaky) <= 2 else f"{len(shaky)} of them"
        verdict = "are not all stable" if len(shaky) < len(measured) else "are not stable"
        detail = f"The borders of {some} move when the data are resampled."
    elif measured:
        verdict, detail = "are stable", f"Each {group} is found again when the data are resampled."
    else:
        verdict, detail = "are untested", "Their stability was not measured."
    # Zones divide the ground, and are no worse for dividing one town.
    if not data.is_map and data.run.clear_groups:
        verdict = "are distinct and stable" if verdict == "are stable" else verdict
        detail += " The customers thin out between them."
    elif not data.is_map:
        detail += " Not every border is a gap, so a customer near one could be on either side."
    return Finding("Can they be trusted?", f"The {group}s {verdict}", detail)


def _expected(data: ReportData) -> Finding | None:
    forecast, total = data.run.forecast, forecast_total(data, "expected_spend")
    if forecast is None or total is None:
        return None
    tested = "The history is too short to test this forecast."
    if forecast.accuracy and (error := forecast.accuracy.scores[0].total_error) is not None:
        off = f"{percent(abs(error))} too {'high' if error > 0 else 'low'}"
        days = (forecast.accuracy.through - forecast.accuracy.cut).days
        tested = f"Tested on {days} past days, such a forecast was "
        tested += "within 1%." if abs(error) < 0.01 else f"{off}."
    source = "That is from today’s customers alone"
    spend, window = data.run.totals.get("spend", 0), data.chart_data.window_days
    if spend > 0 and window:
        rate = spend * forecast.horizon_days / window
        source += f", who spent {money(rate)} per {forecast.horizon_days} days in the last {window}"
    return Finding(
        "What will they bring?",
        f"About {money(total)} in the next {forecast.horizon_days} days",
        f"{source}. {tested}",
    )


def _at_risk(data: ReportData) -> Finding | None:
    if not (total := forecast_total(data, "spend_at_risk")):
        return None
    detail = "That is how far customers are expected to fall short of their own recent rate."
    if top := max(data.described, key=lambda s: s.spend_at_risk or 0, default=None):
        detail += f" {percent((top.spend_at_risk or 0) / total)} of it is in “{top.segment_name}”."
    return Finding("What could be lost?", f"About {money(total)} of spend is at risk", detail)


def _weight(data: ReportData) -> Finding | None:
    nouns = f"{data.noun}s"
    if earning := [s for s in data.described if (s.revenue_share or 0) > s.share]:
        top = max(earning, key=lambda segment: (segment.revenue_share or 0) - segment.share)
        share = top.revenue_share or 0
        return Finding(
            "Who matters most?",
            f"{percent(top.share)} of {nouns} bring {percent(share)} of revenue",
            f"They are the {top.size:,} in “{top.segment_name}”, who spend "
            f"{number(share / top.share, 2 if share > 1.1 * top.share else 3)} times the average.",
        )
    if len(data.segments) < 2:
        return None
    smallest, *_, largest = sorted(data.segments, key=lambda segment: segment.size)
    if smallest.size == largest.size:
        headline = f"The {data.group}s are equal in size"
        return Finding("How do they divide?", headline, f"Each has {largest.size:,} {nouns}.")
    return Finding(
        "How do they divide?",
        f"The largest {data.group} holds {percent(largest.share)} of {nouns}",
        f"“{largest.segment_name}” has {largest.size:,}. "
        f"The smallest, “{smallest.segment_name}”, has {smallest.size:,}.",
    )


def _contrast(heat: Heat | None) -> Finding | None:
    if not heat or not (row := heat.outcome or heat.clearest) or row.lowest == row.highest:
        return None
    low, high = row.cells[row.lowest][0], row.cells[row.highest][0]
    lowest, highest = heat.keys[row.lowest].name, heat.keys[row.highest].name
    topic, subject = "What sets them apart?", row.label.replace(", on average", ", on average,")
    if row.is_median:
        subject = (
            f"Typical {subject[0].lower() if subject[1:2].islower() else subject[0]}{subject[1:]}"
        )
    if heat.outcome:
        topic, subject = "How do outcomes differ?", f"The “{subject.removesuffix(': yes')}” rate"
    detail = f"Those are the figures of “{lowest}” and “{highest}”. Everyone’s is {row.overall}."
    return Finding(topic, f"{subject} runs from {low} to {high}", detail)


def _reach(data: ReportData) -> Finding | None:
    topic, zones = "How far do they reach?", [s for s in data.segments if s.zone]
    if wide := sum(s.zone.is_too_wide for s in zones if s.zone):
        some = "All" if wide == len(zones) > 1 else f"{wide} of"
        return Finding(
            topic,
            f"{some} {len(zones)} zones {'is' if wide == 1 else 'are'} too wide to deliver in",
            f"Over a tenth of {'its' if wide == 1 else 'their'} locations are more than "
            f"{WIDEST_KM} km from the zone’s centre.",
        )
    radii = sorted((s.zone.radius_km, s.segment_name) for s in data.described if s.zone)
    if len(radii) < 2:
        return None
    (least, tightest), *_, (most, widest) = radii
    return Finding(
        topic,
        f"The widest zone reaches {most:,.1f} km from its centre",
        f"That is “{widest}”. The tightest, “{tightest}”, reaches {least:,.1f} km.",
    )


def _change(data: ReportData, refits: list[Refit]) -> Finding | None:
    run = data.run
    if run.previous_as_of is None or data.status == "preview":
        return None
    totals = dict.fromkeys(("arrived", "departed"), 0)
    for row in data.rows("migrations"):
        totals[row["movement"]] = totals.get(row["movement"], 0) + row["customers"]
    since = f"since {long_date(run.previous_as_of)}"
    if run.moved_share is None:
        headline = f"no {data.noun} has stayed {since}"
    else:
        who = _share(run.moved_share) if run.moved_share else f"no {data.noun}"
        headline = f"{who} changed {data.group} {since}"
    if not (refits and refits[0].as_of == run.as_of):
        cause = "The model is the same" + ", so no refit moved them." * bool(run.moved_share)
    elif run.moved_share and run.behaviour_share is not None:
        own = _share(run.behaviour_share) if run.behaviour_share else "none"
        cause = f"The model was refitted. Without that, {own} would have"
        cause = cause if run.behaviour_share < run.moved_share else "A refit moved none of them"
    else:
        cause = "The model was refitted"
    arrived, left = (f"{n:,}" if n else "none" for n in (totals["arrived"], totals["departed"]))
    detail = f"{cause.rstrip('.')}. {capitalized(arrived)} arrived and {left} left."
    return Finding("What changed?", capitalized(headline), detail)


def _share(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else percent(share)
