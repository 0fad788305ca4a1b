"""An entity's tolerances and approval rules."""

from decimal import Decimal
from typing import Annotated

from pydantic import Field, field_validator

from ledger import money
from ledger.values import Number, Value

NotNegative = Annotated[Number, Field(ge=0)]


class Rules(Value):
    absolute: dict[str, NotNegative] = {"USD": Decimal("100.00")}  # price tolerance by currency
    percent: NotNegative = Decimal(2)
    freight: dict[str, NotNegative] = {}  # allowance by currency
    yearly_numbers: tuple[str, ...] = ()  # vendors who restart their invoice numbers each year
    approval_hours: Annotated[Number, Field(gt=0, le=24 * 366)] = Decimal(72)

    @field_validator("absolute", "freight")
    @classmethod
    def _amounts_by_currency(cls, amounts: dict[str, Decimal]) -> dict[str, Decimal]:
        amounts = {currency.upper(): amount for currency, amount in amounts.items()}
        for currency, amount in amounts.items():
            money.to_minor(amount, currency)
        return amounts

    def absolute_in(self, currency: str) -> int | None:
        amount = self.absolute.get(currency)
        return None if amount is None else money.to_minor(amount, currency)

    def freight_in(self, currency: str) -> int:
        return money.to_minor(self.freight.get(currency, Decimal(0)), currency)
