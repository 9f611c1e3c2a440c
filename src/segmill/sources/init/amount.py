"""What a line is worth, as `init` builds it up step by step."""

from dataclasses import dataclass, replace

from segmill.sources.init.setting import Setting
from segmill.sources.init.survey import Column


@dataclass(frozen=True)
class Amount:
    base: Column
    """The column of money that it is built on."""
    sql: str
    reasons: tuple[str, ...]
    doubts: tuple[str, ...] = ()
    """What the user must decide. The SQL may then have a word in capitals to replace."""
    quantity: Column | None = None
    """What `base` is multiplied by, if it is a price."""
    stated: Column | None = None
    """The amount in the buyer's currency, if `base` is converted."""
    opposite: Column | None = None
    """The other side, if `base` is one side of a ledger."""
    refunded: str | None = None
    """SQL for how much of it came back."""
    explained: frozenset[Column] = frozenset()
    """The other columns of figures whose part in it is known."""
    currency: Setting | None = None
    sign: str = ""
    """A minus, in a ledger that books sales as negative."""

    @property
    def signed(self) -> str:
        """SQL for the line before refunds and conversion, which is valid whatever the doubts."""
        if self.opposite:
            return (
                f"(coalesce({self.base.number_sql}, 0) - coalesce({self.opposite.number_sql}, 0))"
            )
        times = f" * coalesce({self.quantity.number_sql}, 1)" if self.quantity else ""
        return f"{self.sign}{self.base.number_sql}{times}"

    def then(self, sql: str, reason: str, *using: Column) -> Amount:
        explained = self.explained | {*using}
        return replace(self, sql=sql, reasons=(*self.reasons, reason), explained=explained)

    def doubting(self, sql: str, doubt: str) -> Amount:
        return replace(self, sql=sql, doubts=(*self.doubts, doubt))

    def settings(self) -> list[Setting]:
        value = self.base.name if self.sql == self.base.sql else self.sql
        why = "; ".join(self.doubts) or ", ".join(self.reasons)
        amount = Setting("amount", value, why, open=bool(self.doubts))
        return [amount, self.currency] if self.currency else [amount]
