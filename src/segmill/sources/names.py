"""What a column's name says, and which column a name in the job means."""

import re
from collections.abc import Collection

from segmill.errors import InputError, suggestion

_WORD = re.compile(r"[A-Z]+s?(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+|\d+|#")
_COUNTER = re.compile(r"unnamed( \d+)?|index( level \d+)?|level 0|row|#|no|nr|(s|sl|sr) ?no")
_ID = re.compile(
    r"(^| )(id|uuid|guid)( \d+)?$|^id |(^| )(key|ssn|iban|sku|ean|vat number)$"
    r"|^(customer|cust|client|user|member|account|order|invoice|card|loyalty|row|record|serial)"
    r" ?(id|no|nr|num|number|#|code|ref)$|^(kunden|kd) ?(nr|nummer)$"
)
_POSTCODE = re.compile(r"(^| )((zip|post|postal|pin) ?code|zip( \d)?|plz|cep|code postal)$")
_PHONE = re.compile(
    r"(^| )((tele)?phone|telefon|tel|fax|msisdn)( (no|nr|number|\d))?$"
    r"|^(mobile|cell)( (no|number))?$|^contact (no|number)$"
)
_BIRTH = {
    "birth",
    "birthday",
    "birthdate",
    "dob",
    "born",
    "yob",
    "birthyear",
    "yearbirth",
    "geburtsjahr",
}


def words(column: str) -> list[str]:
    """`CustomerID`, `customer_id` and `Customer Id` all give `["customer", "id"]`."""
    return [word.lower() for word in _WORD.findall(column)]


def phrase(column: str) -> str:
    return " ".join(words(column))


def label_kind(column: str) -> str | None:
    """What a column is, if its name says that its digits identify rather than measure."""
    text = phrase(column)
    for pattern, kind in ((_ID, "an id"), (_POSTCODE, "a postcode"), (_PHONE, "a phone number")):
        if pattern.search(text):
            return kind
    return "a row counter" if _COUNTER.fullmatch(text) else None


def tells_of_birth(column: str) -> bool:
    return not _BIRTH.isdisjoint(words(column))


def folded(name: str) -> str:
    return "_".join(name.split()).casefold()


def find(wanted: str, columns: Collection[str]) -> str | None:
    """The column of this name, in any letter case, with any spaces, or with `_` for a space."""
    if wanted in columns:
        return wanted
    return next((column for column in columns if folded(column) == folded(wanted)), None)


def require(wanted: str, columns: Collection[str], label: str, setting: str) -> str:
    column = find(wanted, columns)
    if column is None:
        raise InputError(
            f'{label}: there is no column "{wanted}", which {setting} names. '
            + suggestion(wanted, columns)
        )
    # Of two headers that differ only in case, the second is read under a numbered name.
    twins = [name for name in (f"{wanted}_1", f"{wanted}_2") if name in columns]
    if twins and column.strip() != wanted:
        raise InputError(
            f'{label}: {setting} names "{wanted}", which could be "{column}" or the second column '
            f'of that name, which is read as "{twins[0]}". Write one of those two.'
        )
    return column


def feature_column(feature: str, columns: Collection[str]) -> str | None:
    """The column behind a feature's name, which may be `days_since_<column>` or `age`."""
    if column := find(feature, columns):
        return column
    if folded(feature).startswith("days_since_"):
        return find(feature.strip()[len("days_since_") :], columns)
    if folded(feature) == "age":
        births = [column for column in columns if tells_of_birth(column)]
        return min(births, key=lambda column: "year" not in column.lower(), default=None)
    return None
