"""What each feature means to a marketer, guessed from its name."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

from segmill.errors import InputError, suggestion
from segmill.features.words import words

_ORDERS = "orders?|purchases?|transactions?|trans|invoices?|bookings?|payments?"
_SPEND = "spend|spent|spending|spends"
_MONEY = f"{_SPEND}|amount|revenue|sales|monetary|turnover|gmv|MRR|ARR|ARPU|value|paid|charges"
_AVERAGE = "average|mean|median|typical"
_TIME = "days?|weeks?|months?|years?"
GOODS = (
    "fresh|milk|dairy|grocery|groceries|frozen|detergents?|paper|deli|delicassen|delicatessen"
    "|wines?|beers?|drinks|beverages|meat|fish|fruits?|vegetables|produce|bakery|sweets?|snacks"
    "|food|electronics|clothing|apparel|fashion|shoes|beauty|cosmetics|furniture|toys|books|garden"
)
_CHANNELS = "web|online|store|instore|shop|catalog|catalogue|app|mobile|phone|offline"
_JOINING = (
    "first|sign ?up|signed|join|joined|joining|registration|registered|created|enrol+ment"
    "|enrol+ed|member|date customer|customer since|as (?:a )?customer"
)
_ACTIVITY = "log ?in|logon|visit|session|seen|active|activity|check ?in|last (?:use|gift|donation)"
_NOT_AN_AMOUNT = (
    f"{_AVERAGE}|time|hours|minutes|rate|ratio|share|percent|max|min|change|growth|trend|std"
    "|ad|marketing|predicted|limit"
)
# Words that do not change the meaning of a total.
_FILLER = (
    "total|tot|sum|net|gross|all|life|(?<=all )time|(?<=life )time|lifetime|annual|yearly"
    "|monthly|customer|last|past|in"
    f"|the|of|per|to|date|ytd|ltm|ttm|q[1-4]|n|nb|nr|no|num|number|count|ct|placed|made|{_TIME}"
    r"|usd|eur|gbp|inr|k|[€£¥]|l?\d+[dwmy]?"
)


def _has(*groups: str) -> str:
    return "".join(rf"(?=.*\b(?:{group})\b)" for group in groups)


def _lacks(group: str) -> str:
    return rf"(?!.*\b(?:{group})\b)"


def _flag(group: str) -> str:
    return f"(?:(?:is|has|customer|campaign) )?(?:{group})(?: flag)?$"


def _only(group: str) -> str:
    """At least one of these words, and otherwise only filler."""
    return _has(group) + rf"(?!.*(?<!\S)(?!(?:{group}|{_FILLER})(?!\S))\S)"


# Patterns over a name's words. The first match wins.
_PATTERNS: tuple[tuple[str | None, str], ...] = (
    ("category_share", "category share "),
    ("purchase_probability", "purchase probability$"),
    ("expected_spend", "expected spend"),
    ("spend_at_risk", "spend at risk$"),
    ("propensity", _has(f"{_SPEND}|purchase|buying", "score|propensity")),
    ("rating", _has("ratings?|stars|satisfaction|csat|NPS|review score") + _lacks("credit|count")),
    ("engagement", _has("engagement")),
    ("churn", _flag("churn|churned|exited|attrition|attrited|cancel+ed")),
    ("response", _flag("response|responded|converted|conversion")),
    ("outcome", _flag("y|target|label|outcome")),
    # A score or a band may run either way, and a gap between orders is no count of them.
    (None, _has("score|rank|quartile|quintile|decile|band|tier|id|between|gap|flag|is|has|log")),
    ("age", _has("since", "birth|birthday|birthdate|dob|born")),
    ("tenure", _has("tenure|seniority|account age|months on book")),
    ("tenure", _has(f"{_TIME}|time", "since|as|ago", _JOINING)),
    ("tenure", rf"(?:membership|member) (?:in )?(?:{_TIME})(?<=s)$"),
    ("tenure", rf"(?:{_TIME}) (?:as (?:an? )?\w+|of membership|subscribed|with (?:us|company))$"),
    (None, _has("since|recency", "contact|email|open|click|return")),
    ("absence", _has(_TIME, "since|ago|recency", _ACTIVITY)),
    (None, _has("recency", _ACTIVITY)),
    ("recency", _has("recency")),
    ("recency", _has(f"{_TIME}|time", "since|ago", f"{_ORDERS}|sale|bought|ordered|purchased")),
    (None, _has("since|ago")),
    ("support", _has("complaints|(?:support|service|help ?desk) (?:calls|tickets|cases|requests)")),
    ("abandonment", _has(r"abandon\w*")),
    ("returns", _has("returns?|returned|refunds?|refunded")),
    ("discount", _has(r"discount\w*|coupons?|promos?|promotions?|deals?|vouchers?")),
    ("income", _has("income|salary|earnings") + _lacks("ratio|debt")),
    ("children", _has("kids?|teens?|children") + _lacks(_MONEY)),
    ("age", _only("age")),
    (
        "order_value",
        _has("(?:order|basket|ticket|transaction) (?:value|size)") + _lacks("total|sum|max|min"),
    ),
    ("order_value", _has(_AVERAGE, f"{_ORDERS}|basket|ticket", _MONEY)),
    ("order_value", _has(_MONEY, f"per (?:{_ORDERS})")),
    ("order_value", f"(?:{_AVERAGE}) (?:basket|ticket|order|purchase)$"),
    ("breadth", _has("categories|departments|brands|(?:distinct|unique) (?:products|items|skus)")),
    ("breadth", _has("n|num|number|count") + _only("category|products")),
    ("frequency", _only(f"{_ORDERS}|frequency")),
    ("spend", _has(_MONEY) + _only(f"{_MONEY}|{_ORDERS}|{_AVERAGE}")),
    ("channel_orders", _has(_CHANNELS, _ORDERS) + _lacks(f"{_MONEY}|{_NOT_AN_AMOUNT}")),
    ("engagement", _has("sessions?|visits?|logins?|pageviews|views|clicks|opens|open rate")),
    ("product_spend", _has(_SPEND) + _lacks(_NOT_AN_AMOUNT)),
    ("product_spend", _has(GOODS) + _only(f"{GOODS}|{_MONEY}|products|and")),
)

ROLES = tuple(sorted({role for role, _ in _PATTERNS if role}))
OUTCOMES = frozenset({"churn", "response", "outcome"})
"""Roles of a yes or no that tells what became of a customer, rather than who they are."""
FORECASTS = frozenset({"purchase_probability", "expected_spend", "spend_at_risk"})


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


@cache
def _guess(name: str) -> str | None:
    text = " ".join(words(name))
    return next((role for role, pattern in _PATTERNS if re.match(pattern, text)), None)
