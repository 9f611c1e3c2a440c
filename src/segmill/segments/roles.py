"""What each feature means to a marketer, guessed from its name."""

import re
from collections.abc import Mapping, Sequence

from segmill.errors import InputError, suggestion
from segmill.segments.wording import words

_ORDERS = "orders?|purchases?|transactions?|trans|invoices?|bookings?|payments?|visits? to store"
_SPEND = "spend|spent|spending|spends"
_MONEY = f"{_SPEND}|amount|revenue|sales|monetary|turnover|gmv|value|paid|charges"
_AVERAGE = "average|mean|median|typical"
_TIME = "days?|weeks?|months?|years?"
_GOODS = (
    "fresh|milk|dairy|grocery|groceries|frozen|detergents?|paper|deli|delicassen|delicatessen"
    "|wines?|beers?|drinks|beverages|meat|fish|fruits?|vegetables|produce|bakery|sweets?|snacks"
    "|food|electronics|clothing|apparel|fashion|shoes|beauty|cosmetics|furniture|toys|books|garden"
)
_CHANNELS = "web|online|store|instore|shop|catalog|catalogue|app|mobile|phone|offline"
# Words that leave a total a total.
_FILLER = re.compile(
    r"total|tot|sum|net|gross|all|time|lifetime|life|annual|yearly|monthly|customer|last|past|in"
    rf"|the|of|per|to|date|ytd|ltm|ttm|n|nb|nr|no|num|number|count|ct|placed|made|{_TIME}"
    r"|usd|eur|gbp|inr|k|[€£¥]|l?\d+[dwmy]?"
)


def _has(*groups: str) -> str:
    return "".join(rf"(?=.*\b(?:{group})\b)" for group in groups)


def _only(group: str) -> str:
    return rf"(?:(?:{group}) ?)+$"


# The first match wins. A pattern sees the name's words or, under `_only`, those that are not filler.
_PATTERNS: tuple[tuple[str | None, str], ...] = (
    ("propensity", _has(f"{_SPEND}|purchase|buying", "score|propensity")),
    ("rating", _has("ratings?|stars|satisfaction|csat|NPS|review score")),
    ("engagement", _has("engagement")),
    # A score or a band may run either way, and a gap between orders is no count of them.
    (None, _has("score|rank|quartile|quintile|decile|band|tier|id|between|gap|flag|is|has|log")),
    ("age", _has("birth|birthday|birthdate|dob|born")),
    ("tenure", _has("tenure|seniority|account age|customer since|member since|months on book")),
    (
        "tenure",
        _has(
            f"{_TIME}|time",
            "since|as|ago",
            "first|sign ?up|signed|join|joined|joining|registration|registered|created"
            "|enrol+ment|enrol+ed|member|date customer|as (?:a )?customer",
        ),
    ),
    (None, _has("since|recency", "login|visit|session|seen|contact|email|open|click|return")),
    ("recency", _has("recency")),
    ("recency", _has(f"{_TIME}|time", "since|ago", f"{_ORDERS}|sale|bought|ordered|purchased")),
    (None, _has("since|ago")),
    ("abandonment", _has(r"abandon\w*")),
    ("returns", _has("returns?|returned|refunds?|refunded")),
    ("discount", _has(r"discount\w*|coupons?|promos?|promotions?|deals?|vouchers?")),
    ("income", _has("income|salary|earnings")),
    ("children", _has("kids?|kidhome|teens?|teenhome|children|dependents")),
    ("age", _only("age")),
    ("order_value", _has("(?:order|basket|ticket|cart|transaction) (?:value|size)(?! total)")
     + "(?!.*total)"),
    ("order_value", _has(_AVERAGE, f"{_ORDERS}|basket|ticket", _MONEY)),
    ("order_value", _has(_MONEY, f"per (?:{_ORDERS})")),
    ("order_value", _only(f"(?:{_AVERAGE}) (?:basket|ticket|order)")),
    ("breadth", _has("categories|departments|brands|(?:distinct|unique) (?:products|items|skus)")),
    ("breadth", _only("category|products")),
    ("frequency", _only(f"{_ORDERS}|frequency")),
    ("spend", "(?=.*\\b(?:" + _MONEY + "))" + _only(f"{_MONEY}|{_ORDERS}")),
    ("channel_orders", _has(_CHANNELS, _ORDERS) + f"(?!.*(?:{_MONEY}))"),
    ("engagement", _has("sessions?|visits?|logins?|page ?views|views|clicks|opens|open rate")),
    ("product_spend", _has(_SPEND) + f"(?!.*\\b(?:{_AVERAGE}|{_SPEND}x|time|hours|minutes|rate"
     "|ratio|share|percent|max|min|change|growth|trend|ad|marketing)\\b)"),
    ("product_spend", _only(f"{_GOODS}|{_MONEY}|products|and")),
)  # fmt: skip

ROLES = tuple(sorted({role for role, _ in _PATTERNS if role}))


def guess_roles(names: Sequence[str], overrides: Mapping[str, str]) -> dict[str, str | None]:
    """Each feature's role, or None. `overrides` is the job's `[features.roles]`."""
    roles = {name: _guess(name) for name in names}
    for name, role in overrides.items():
        if name not in roles:
            raise InputError(f'features.roles: "{name}" is no feature. {suggestion(name, names)}')
        if role not in (*ROLES, "none"):
            hint = suggestion(role, (*ROLES, "none"))
            raise InputError(f'features.roles: unknown role "{role}" for "{name}". {hint}')
        roles[name] = None if role == "none" else role
    return roles


def _guess(name: str) -> str | None:
    parts = words(name)
    whole = " ".join(parts)
    bare = " ".join(part for part in parts if not _FILLER.fullmatch(part))
    for role, pattern in _PATTERNS:
        if re.match(pattern, bare if pattern.endswith("$") else whole):
            return role
    return None
