"""Quantities and prices that make Tryton arrive at the supplier's amount.

Tryton stores no amount on a line: it multiplies, and rounds halves to even.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from ledger.erp.obstacles import Obstacle
from ledger.erp.tryton.units import Unit


@dataclass(frozen=True)
class Pricing:
    decimals: int  # of a unit price
    step: Decimal  # of an amount: the currency's rounding in Tryton

    def price(self, quantity: Decimal, amount: Decimal, printed: Fraction) -> Decimal:
        """The printed price where it gives the amount, else the nearest that Tryton can store."""
        price = self._stored(printed)
        if self._amount(quantity, price) == amount:
            return price
        return self._stored(Fraction(amount) / Fraction(quantity))

    def rest(self, amount: Decimal, quantities: Sequence[Decimal], price: Decimal) -> Decimal:
        return amount - sum(self._amount(quantity, price) for quantity in quantities)

    def check(self, amount: Decimal) -> None:
        if amount % self.step or self._stored(Fraction(amount)) != amount:
            raise Obstacle(
                f"Tryton rounds this currency to {self.step:f}, so cannot hold {amount}."
            )

    def _stored(self, price: Fraction) -> Decimal:
        return Decimal(round(price * 10**self.decimals)).scaleb(-self.decimals)

    def _amount(self, quantity: Decimal, price: Decimal) -> Decimal:
        return round(Fraction(quantity) * Fraction(price) / Fraction(self.step)) * self.step


def fits(quantity: Decimal, unit: Unit | None) -> bool:
    """Tryton keeps a quantity as a float, with no more decimals than its unit allows."""
    survives = Decimal(repr(float(quantity))) == quantity
    return survives and (unit is None or (Fraction(quantity) * 10**unit.digits).denominator == 1)
