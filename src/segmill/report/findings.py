"""The few plain statements that a report opens with."""

from dataclasses import dataclass
from datetime import date

from segmill.algorithms.choice import STABLE
from segmill.report.material import Material
from segmill.report.movement import Movement
from segmill.report.picture import FEWEST_IN_SEGMENT
from segmill.segments.wording import capitalized, listed, percent
from segmill.store.run import Proof, SegmentSummary, Standing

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


def findings(material: Material, movement: Movement) -> list[Finding]:
    found = [_weight(material), _trust(material), _change(material, movement)]
    if isinstance(proof := material.run.usefulness, Proof):
        found.append(_use(proof))
    return found


def long_date(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def _segments(material: Material) -> list[SegmentSummary]:
    return [segment for segment in material.run.segments if segment.segment_id > 0]


def _weight(material: Material) -> Finding:
    segments, nouns = _segments(material), f"{material.noun}s"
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
        f"The largest {material.group} holds {percent(largest.share)} of {nouns}",
        f"“{largest.segment_name}” has {largest.size:,}. "
        f"The smallest, “{smallest.segment_name}”, has {smallest.size:,}.",
    )


def _trust(material: Material) -> Finding:
    groups, nouns = f"{material.group}s", f"{material.noun}s"
    if material.run.clear_groups:
        headline = f"The {groups} are distinct groups"
        detail = f"The {nouns} thin out between them."
    else:
        headline = f"The {groups} are slices, not natural groups"
        detail = f"The {nouns} form a continuum, so those near a border could be on either side."
    measured = {s.segment_name: s.stability for s in _segments(material) if s.stability is not None}
    shaky = [f"“{name}”" for name, stability in measured.items() if stability < STABLE]
    if shaky:
        some = listed(shaky) if len(shaky) <= 2 else f"{len(shaky)} of them"
        detail += f" The borders of {some} move when the data are resampled."
    elif measured:
        detail += f" Each {material.group} is found again when the data are resampled."
    return Finding("Can they be trusted?", headline, detail)


def _use(proof: Proof) -> Finding:
    ours, *rules = proof.contenders
    others = listed([f"{rule.said} for {rule.method}" for rule in rules]).replace("RFM", "the RFM")
    detail = f"They explain {ours.said} of what customers spent over the next {proof.days} days"
    return Finding("Are they useful?", STANDINGS[proof.standing], f"{detail}, against {others}.")


def _change(material: Material, movement: Movement) -> Finding:
    run, topic = material.run, "What changed?"
    if run.previous_as_of is None:
        return Finding(topic, "This is the first night", "The next will show who moved where.")
    parts = []
    if movement.flows:
        top = movement.flows[0]
        parts.append(
            f"The largest move was {top.size:,} from “{top.old.name}” to “{top.new.name}”."
        )
    if movement.arrived or movement.departed:
        parts.append(f"{movement.arrived:,} arrived and {movement.departed:,} left.")
    if run.refit_reason:
        parts.append(f"The model was refitted, as {run.refit_reason}.")
    since = f"since {long_date(run.previous_as_of)}"
    if run.moved_share is None:
        headline = f"no {material.noun} has stayed {since}"
    else:
        who = f"{run.moved_share:.1%}" if run.moved_share else f"no {material.noun}"
        headline = f"{who} changed {material.group} {since}"
    return Finding(topic, capitalized(headline), " ".join(parts) or "The model is the same too.")
