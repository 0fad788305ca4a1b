"""The figures in one row of the table: which are its quantity, price and amount."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import combinations, product

from reviews.layout.columns import Heading
from reviews.layout.figures import Figure
from reviews.layout.grid import Row
from reviews.layout.printed import Printed
from reviews.readers.reading import Stated

CENT = Decimal("0.01")
PRICE_BASES = (10, 12, 100, 365, 1000)


@dataclass(frozen=True)
class Priced:
    amount: Figure
    quantity: Figure | None = None
    unit_price: Figure | None = None
    price_per: Figure | None = None
    discount: Figure | None = None
    proven: bool = False  # its figures multiply out
    others: dict[str, Figure] = field(default_factory=dict)  # tax and gross

    def fields(self) -> dict[str, Stated | None]:
        """A line's sign is on its quantity, and its discount is an amount."""
        names = ("amount", "quantity", "unit_price", "price_per")
        found = {name: each and each.stated for name in names for each in [getattr(self, name)]}
        if self.quantity and self.unit_price and self.proven:
            quantity = abs(self.quantity.value).copy_sign(self.amount.value or self.quantity.value)
            found["quantity"] = self.quantity.span.stated(quantity)
            found["unit_price"] = self.unit_price.span.stated(abs(self.unit_price.value))
            if self.discount:
                full = quantity * abs(self.unit_price.value) / _or_one(self.price_per)
                off = (full - self.amount.value).quantize(CENT, "ROUND_HALF_UP")
                found["discount"] = self.discount.span.stated(off)
        return found


def priced(printed: Printed, heading: Heading, row: Row) -> Priced | None:
    held = _held(printed, heading, row)
    if not (amounts := held.get("amount") or held.get("gross")):
        return None
    others = {role: f for role in ("tax", "gross") for f in held.get(role, []) if f.money}
    found = next(_multiplying(amounts, held, printed.figures_in(row)), None)
    return replace(found or _by_position(heading, amounts[0], held), others=others)


def by_arithmetic(printed: Printed, row: Row) -> Priced | None:
    """The quantity is taken to come before the price, unless only the first looks like money."""
    found = [f for f in printed.figures_in(row) if not f.percent][-6:]
    if len(found) < 3 or not found[-1].money or not found[-1].value:
        return None
    for second, first in combinations(reversed(found[:-1]), 2):
        quantity, price = (second, first) if first.money > second.money else (first, second)
        if (
            price.money
            and not quantity.mark
            and _multiplies(found[-1], quantity, price, None, None)
        ):
            return Priced(found[-1], quantity, price, proven=True)
    return None


def _held(printed: Printed, heading: Heading, row: Row) -> dict[str, list[Figure]]:
    """For each role, the figures that its columns may hold, likeliest first."""
    held: dict[str, list[Figure]] = {}
    for column in heading.columns:
        fitting = [
            figure
            for cell in row
            for figure in printed.figures(cell)
            if not figure.percent or column.role == "discount"
            if not figure.glued or column.role == "quantity"
            if (heading.nearest(figure.span) is column and _set_apart(heading, figure, cell.text))
            or (
                figure.start == 0 and len(cell.pieces) < 4 and heading.may_hold(column, figure.span)
            )
        ]
        if column.role in ("amount", "gross"):
            last = column is heading.columns[-1]
            fitting = [f for f in fitting if heading.nearest(f.span) is column or not last]
        fitting.sort(key=lambda figure: column.span.apart(figure.span))
        held.setdefault(column.role, []).extend(fitting)
    return held


def _set_apart(heading: Heading, figure: Figure, text: str) -> bool:
    """Not a number in the middle of a sentence that runs across the columns."""
    words_before, words_after = text[: figure.start].split(), text[figure.end :].split()
    if len([word for word in words_after if word.isalpha()]) > 2 and figure.start:
        return False
    return not words_before or heading.nearest(figure.span).span.apart(figure.span) < 0


def _multiplying(
    amounts: list[Figure], held: dict[str, list[Figure]], every: list[Figure]
) -> Iterator[Priced]:
    bases = [None, *(f for f in every if f.value in PRICE_BASES and not f.percent)][:4]
    discounts = [None, *(f for f in held.get("discount", []) if f.value)][:4]
    pairs = list(product(held.get("quantity", [])[:4], held.get("unit_price", [])[:4]))
    for amount, per, off, (quantity, price) in product(amounts[:3], bases, discounts, pairs):
        used = [figure for figure in (amount, per, off, quantity, price) if figure]
        if len(set(used)) == len(used) and _multiplies(amount, quantity, price, per, off):
            yield Priced(amount, quantity, price, per, off, proven=True)


def _multiplies(
    amount: Figure, quantity: Figure, price: Figure, per: Figure | None, off: Figure | None
) -> bool:
    units = abs(quantity.value) / _or_one(per)
    full, less = units * abs(price.value), abs(off.value) if off else Decimal(0)
    results = [full * (1 - less / 100)] + ([] if off and off.percent else [full - less])
    # The price may be printed rounded, and an amount without cents certainly is.
    slack = CENT + min(units * CENT / 2, full / 200)
    slack = max(slack, Decimal("0.5")) if amount.value.as_tuple().exponent == 0 else slack
    return any(abs(result - abs(amount.value)) <= slack for result in results)


def _by_position(heading: Heading, amount: Figure, held: dict[str, list[Figure]]) -> Priced:
    def under(role: str) -> Figure | None:
        own = (f for f in held.get(role, []) if heading.nearest(f.span).role == role)
        return next((figure for figure in own if figure is not amount), None)

    return Priced(amount, under("quantity"), under("unit_price"))


def _or_one(figure: Figure | None) -> Decimal:
    return figure.value if figure else Decimal(1)
