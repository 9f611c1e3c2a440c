"""A segment in a few sentences, in real units."""

from collections.abc import Sequence

import numpy as np

from segmill.segments.attributes import Attribute, Attributes
from segmill.segments.standouts import Standout, one_per_family, outcome_evidence
from segmill.segments.statistics import days_covered
from segmill.segments.wording import Term, capitalized, listed, number, percent

_ORDERS = Term("orders", is_count=True)
_MONEY_ROLES = ("spend", "product_spend", "order_value")
_ORDER_ROLES = ("order_value", "breadth", "discount", "returns")


def describe(
    attributes: Attributes, label: int, found: Sequence[Standout], about: frozenset[str]
) -> str:
    """`about` holds the roles and nouns in the segment's name. Their figures come first."""
    orders, spend, recency = (
        _habit(attributes, label, r) for r in ("frequency", "spend", "recency")
    )
    statistics = attributes.statistics
    covered = days_covered(statistics.window_days, statistics.selection, statistics.sample)
    habits = _habits(label, orders, spend, recency, covered)

    # A segment without orders needs no description of its orders.
    omitted: tuple[str, ...] = _ORDER_ROLES if orders and orders.median[label] == 0 else ()
    # What a segment buys has a sentence of its own, from `segment_categories`.
    omitted += ("category_share",) * bool(attributes.statistics.window_days)
    # For those who bought over a short time and left, tenure only repeats recency.
    tenure = attributes.by_role.get("tenure")
    if tenure and recency and _days(tenure, label) <= 1.3 * _days(recency, label):
        omitted += ("tenure",)
    numeric = [
        (about.isdisjoint({s.attribute.role, s.attribute.term.noun}), not s.used, place, s)
        for place, s in enumerate(found)
        if s.attribute
        and s.attribute not in (orders, spend, recency)
        and s.attribute.role not in omitted
    ]
    ordered = [standout for *_, standout in sorted(numeric)]
    shown = [s.attribute for s in one_per_family(ordered, 2 if habits else 3) if s.attribute]
    evidence = [standout.evidence for standout in found if standout.evidence][:1]
    known = [a for a in attributes.informative if a.used and not np.isnan(a.median[label])]

    traits = []
    if spend and 0 < spend.total[label] <= spend.total[-1]:
        traits.append(f"bring in {percent(spend.total[label] / spend.total[-1])} of all spend")
    if shown:
        traits.append(f"stand out for their {_against_everyone(shown, label)}")
    elif known and not habits:
        traits.append(f"are close to the typical customer in {_against_everyone(known[:3], label)}")
    sentences = [habits, f"they {' and '.join(traits)}" * bool(traits), *evidence]
    sentences += [outcome_evidence(attributes, label), _forecast_clause(attributes, label)]
    text = " ".join(f"{capitalized(sentence)}." for sentence in sentences if sentence)
    return text or "Nothing that is known of them sets them apart."


def _days(attribute: Attribute, label: int) -> float:
    return float(attribute.median[label] * attribute.days)


def _forecast_clause(attributes: Attributes, label: int) -> str:
    """What the forecast expects of the members, as a clause."""
    chance, spend = map(attributes.by_role.get, ("purchase_probability", "expected_spend"))
    days = attributes.statistics.horizon_days
    if not (days and chance and spend) or np.isnan(chance.mean[label] + spend.mean[label]):
        return ""
    return (
        f"in the next {Term('', 'days').figure(days)}, {percent(round(chance.mean[label], 3))} "
        f"are expected to buy, and expected spend is {number(round(spend.mean[label], 2), 2)} "
        "per member"
    )


def _habit(attributes: Attributes, label: int, role: str) -> Attribute | None:
    """The role's attribute, if its median can be stated as what a typical member did."""
    attribute = attributes.by_role.get(role)
    if not attribute or np.isnan(attribute.median[label]) or not attribute.term.is_plain_total:
        return None
    return None if role == "frequency" and (attribute.known % 1).any() else attribute


def _habits(
    label: int,
    orders: Attribute | None,
    spend: Attribute | None,
    recency: Attribute | None,
    window_days: int | None,
) -> str:
    window = Term("", "days").figure(window_days) if window_days else ""
    by_period: dict[str, list[str]] = {}
    if orders:
        count = orders.median[label]
        placed = _ORDERS.counted(np.ceil(count))
        placed = f"{count // 1:.0f} or {placed}" if count % 1 else placed
        by_period.setdefault(orders.term.period or window, []).append(f"placed {placed}")
    if spend:
        amount = spend.median[label]
        figure = spend.term.figure(abs(amount), digits=2) if amount else "nothing"
        spent = f"got {figure} back in refunds" if amount < 0 else f"spent {figure}"
        by_period.setdefault(spend.term.period or window, []).append(spent)
    clauses = [
        listed(verbs) + f" in the last {period}" * bool(period)
        for period, verbs in by_period.items()
    ]
    if recency:
        ago = recency.term.figure(recency.median[label], digits=1)
        clauses.append(f"last bought {'today' if ago == '0 days' else f'{ago} ago'}")
    return f"they typically {', and '.join(clauses)}" if clauses else ""


def _against_everyone(shown: Sequence[Attribute], label: int) -> str:
    comparisons: list[str] = []
    for attribute in shown:
        term, (ours, everyones) = attribute.term.bare, attribute.median[[label, -1]]
        lead, digits = "", 2 if attribute.role in _MONEY_ROLES else 3
        # Medians hide a difference in a flag or a small count.
        if term.is_flag or (ours == everyones and abs(attribute.standing[label]) > 0.1):
            ours, everyones = attribute.mean[[label, -1]]
            if term.is_count:
                ours, everyones = round(ours, 2), round(everyones, 2)
            lead = "" if term.is_flag else "on average "
        while (
            digits < 6
            and ours != everyones
            and (term.figure(ours, digits) == term.figure(everyones, digits))
        ):
            digits += 1
        figures = f"{term.figure(ours, digits)} against {term.figure(everyones, digits)}"
        overall = " overall" * (not comparisons)
        counter = "number of " * (term.is_count and " " not in term.noun)
        comparisons.append(f"{counter}{term.label} ({lead}{figures}{overall})")
    return listed(comparisons)
