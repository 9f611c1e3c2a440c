"""The words in a feature's name."""

import re

ABBREVIATIONS = {
    "acct": "account",
    "amt": "amount",
    "aov": "average order value",
    "arpu": "ARPU",
    "arr": "ARR",
    "avg": "average",
    "bal": "balance",
    "cmp": "campaign",
    "cnt": "count",
    "clv": "lifetime value",
    "cust": "customer",
    "dt": "date",
    "freq": "frequency",
    "idx": "index",
    "intl": "international",
    "kidhome": "kids at home",
    "kwh": "kWh",
    "ltv": "lifetime value",
    "mins": "minutes",
    "mnt": "spend",
    "mrr": "MRR",
    "nps": "NPS",
    "pct": "percent",
    "prods": "products",
    "qty": "quantity",
    "serv": "service",
    "sms": "SMS",
    "svc": "service",
    "teenhome": "teens at home",
    "txn": "transaction",
    "txns": "transactions",
    "yrs": "years",
}


def words(name: str) -> list[str]:
    """The lower-case words of a column name, whatever its style, with abbreviations spelt out."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    spaced = re.sub(r"(?<=[^\W\d_]{3})(?=\d+(?![^\W_]))|(?<=[Ll]ast)(?=\d)", " ", spaced)
    found = re.split(r"[\s!-/:-@\[-`{-~]+", spaced.lower().replace("%", " percent "))
    return [part for word in found for part in ABBREVIATIONS.get(word, word).split()]
