"""A segment in one or two sentences, in real units."""

from collections.abc import Sequence

import numpy as np

from segmill.segments.measures import Measure, Measures
from segmill.segments.standouts import Standout, one_per_family
from segmill.segments.wording import Term, capitalized, listed, number

HABITS = ("frequency", "spend", "recency")


def describe(measures: Measures, label: int, found: Sequence[Standout], about: set[str]) -> str:
    """`about` holds the roles that the segment's name rests on, whose figures come first."""
    habits = _habits(measures, label)
    told = [measures.by_role.get(role) for role in HABITS]
    numeric = [s for s in found if s.measure and s.measure not in told]
    numeric.sort(key=lambda s: (not (s.measure and s.measure.role in about), not s.used))
    shown = [s.measure for s in one_per_family(numeric, 2 if habits else 3) if s.measure]
    clauses = []
    if shown:
        figures = [_against_everyone(m, label, first=m is shown[0]) for m in shown]
        clauses.append(f"they stand out on {listed(figures)}")
    elif not habits:
        known = [m for m in measures.features if m.used and not np.isnan(m.median[label])]
        if figures := [_against_everyone(m, label, first=m is known[0]) for m in known[:3]]:
            clauses.append(f"they are close to the typical customer on {listed(figures)}")
    clauses += [s.evidence for s in found if s.evidence][:1]
    sentences = [habits, "; ".join(clauses)] if habits else clauses
    text = " ".join(f"{capitalized(sentence)}." for sentence in sentences if sentence)
    return text or "Nothing that is known of them sets them apart."


def _habits(measures: Measures, label: int) -> str:
    orders, spend, recency = (
        m if (m := measures.by_role.get(role)) and not np.isnan(m.median[label]) else None
        for role in HABITS
    )
    window = measures.portrait.window_days
    periods = [
        Term("", "days").figure(window) if window else m.term.period for m in (orders, spend) if m
    ]
    clauses = []
    if orders:
        count = number(orders.median[label])
        clauses.append(f"placed {'no' if count == '0' else count} order{'s' * (count != '1')}")
    if spend:
        amount = spend.median[label]
        figure = spend.term.figure(abs(amount)) if amount else "nothing"
        clauses.append(f"got {figure} back in refunds" if amount < 0 else f"spent {figure}")
    if len(set(periods)) == 1:
        clauses, periods = [listed(clauses)], periods[:1]
    text = listed(
        [c + f" in the last {p}" * bool(p) for c, p in zip(clauses, periods, strict=True)]
    )
    if spend and spend.median[label] > 0:
        text += f" (against {spend.term.figure(spend.quantile(0.5))} for the typical buyer)"
    if recency:
        ago = Term("", recency.term.unit or "days").figure(round(recency.median[label]))
        text += (
            ", and " * bool(text) + f"last bought {'today' if ago == '0 days' else ago + ' ago'}"
        )
    return f"they typically {text}" if text else ""


def _against_everyone(measure: Measure, label: int, first: bool) -> str:
    term, (ours, everyones) = measure.term, measure.median[[label, -1]]
    lead = ""
    # Medians hide a difference in a flag or a small count.
    if term.is_flag or (ours == everyones and abs(measure.standing[label]) > 0.1):
        ours, everyones = measure.mean[[label, -1]]
        lead = "" if term.is_flag else "on average "
    digits = 2 if lead else 3
    figures = f"{term.figure(ours, digits)} against {term.figure(everyones, digits)}"
    return f"{term.label} ({lead}{figures}{' overall' * first})"
