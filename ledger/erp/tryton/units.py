"""Units of measure, and the codes that invoices use for them."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import ROUND_DOWN, Context, Decimal
from fractions import Fraction

from ledger.erp.tryton.books import INACTIVE_TOO, Books
from ledger.values import Json

FIELDS = ["name", "category", "factor", "rate", "digits"]


@dataclass(frozen=True)
class Unit:
    id: int
    name: str
    category: int
    size: Fraction  # in the category's base unit
    digits: int


@dataclass(frozen=True)
class Units:
    by_id: Mapping[int | None, Unit]
    by_code: Mapping[str, Unit]  # only the codes whose name fits exactly one unit

    def code(self, unit: Unit) -> str:
        # The least, since stored settings may not keep the order in which they were written.
        return min((code for code, it in self.by_code.items() if it == unit), default=unit.name)

    def conversions(self, unit: Unit) -> dict[str, Decimal]:
        """For each other code of the category, how many of `unit` it holds."""
        return {
            code: to_decimal(other.size / unit.size)
            for code, other in self.by_code.items()
            if other.category == unit.category and code != self.code(unit)
        }

    def convert(self, quantity: Decimal, source: int | None, target: int | None) -> Fraction:
        if source is None or target is None:
            return Fraction(quantity)
        return Fraction(quantity) * self.by_id[source].size / self.by_id[target].size


def load(books: Books) -> Units:
    units = [_unit(row) for row in books.search("product.uom", [INACTIVE_TOO], FIELDS)]
    named = {
        code: [unit for unit in units if unit.name == name]
        for code, name in books.settings.units.items()
    }
    return Units(
        {unit.id: unit for unit in units},
        {code: found[0] for code, found in named.items() if len(found) == 1},
    )


def to_decimal(exact: Fraction) -> Decimal:
    """Rounds toward zero, so that sixty sixtieths never exceed the hour that was ordered."""
    return Context(prec=20, rounding=ROUND_DOWN).divide(exact.numerator, exact.denominator)


def _unit(row: Json) -> Unit:
    # Tryton stores a ratio and its inverse. One was typed; the other is its rounded reciprocal.
    factor, rate = (Decimal(row[name]).normalize() for name in ("factor", "rate"))
    typed_rate = rate and (
        not factor or len(rate.as_tuple().digits) < len(factor.as_tuple().digits)
    )
    size = 1 / Fraction(rate) if typed_rate else Fraction(factor)
    return Unit(row["id"], row["name"], row["category"], size, row["digits"])
