"""What LLM judges have used, counted over all processes. Days and minutes are UTC's."""

from typing import Any

from sqlalchemy.dialects import postgresql, sqlite
from sqlmodel import Session, col, delete

from .._base.values import Usage
from .tables import UsageRow, now


class Spending:
    def __init__(self, session: Session) -> None:
        self._session, self._day, self._minute = session, f"day {now():%F}", f"minute {now():%F %R}"

    def today(self) -> UsageRow:
        return self._session.get(UsageRow, self._day) or UsageRow(period=self._day)

    def count_call(self) -> int:
        """Returns the calls of this minute."""
        if (calls := self._increase(self._minute, calls=1)) == 1:
            self._session.exec(
                delete(UsageRow).where(col(UsageRow.period) > "minute", col(UsageRow.period) < self._minute)
            )
        return calls

    def add(self, usage: Usage) -> None:
        tokens = usage.input_tokens + usage.output_tokens
        self._increase(
            self._day, calls=1, tokens=tokens, cost=usage.cost or 0.0, unpriced=int(usage.cost is None)
        )

    def _increase(self, period: str, **amounts: float) -> int:
        """In one statement, since processes race."""
        dialect: Any = sqlite if self._session.get_bind().dialect.name == "sqlite" else postgresql
        insert = dialect.insert(UsageRow).values(UsageRow(period=period).model_dump() | amounts)
        totals = {name: getattr(UsageRow, name) + amount for name, amount in amounts.items()}
        upsert = insert.on_conflict_do_update(index_elements=["period"], set_=totals)
        return int(self._session.exec(upsert.returning(UsageRow.calls)).scalar_one())
