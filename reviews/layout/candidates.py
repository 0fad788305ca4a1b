"""The amounts worth trying in the invoice's equation: as printed, and added up."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import groupby, product

from reviews.layout import amounts
from reviews.layout.amounts import Amount, Amounts, added
from reviews.layout.printed import Printed
from reviews.layout.tables import Table

MOST = 12  # of each kind, from the end, where the totals are
HIGHEST_RATE = Decimal("0.35")  # of tax


@dataclass(frozen=True)
class Totals:
    total: Amount | None = None
    tax: Amount | None = None
    adjustments: dict[str, Amount] = field(default_factory=dict)  # freight and discount, as added
    exact: bool = False  # programs round the parts and the whole apart, so a cent may be missing


def signed(amount: Amount, like: Decimal) -> Amount:
    """Discounts and payments are printed with or without a minus."""
    return Amount(abs(amount.value).copy_sign(like), amount.figures, amount.label)


def with_sum(parts: list[Amount]) -> list[Amount]:
    parts = [part for part in parts if part.value][-MOST:]
    return parts[-3:] + ([added(parts)] if len(parts) > 1 else [])


def adjustments(found: Amounts, sign: Decimal) -> Iterator[dict[str, Amount]]:
    """Each may be in the net amount already, so each is tried with and without."""
    freight = [None, *with_sum(found["freight"])]
    discount = [None, *(signed(each, -sign) for each in with_sum(found["discount"]))]
    for pair in product(freight, discount):
        yield {name: each for name, each in zip(("freight", "discount"), pair, strict=True) if each}


def taxes(found: Amounts) -> list[Amount]:
    """Each as printed, and the sum of each run of them: one for each rate."""
    parts = last([*found["tax"], *found["included_tax"]], distinct=False)
    runs = []
    for _, on_page in groupby(parts, key=lambda part: (part.place[0], amounts.currency_of(part))):
        for _, column in groupby(on_page, key=lambda part: round(part.figures[0].span.right / 90)):
            runs.append(list(column))
    runs.append(parts)
    slices = [run[a:b] for run in runs for a in range(len(run)) for b in range(a + 2, len(run) + 1)]
    return last([*found["all_tax"], *parts, *map(added, slices)], 200)


def beside_a_rate(printed: Printed, unnamed: list[Amount]) -> list[Amount]:
    """A tax whose name is not in the vocabulary still has a percentage on its row."""
    spare = (cell for cell in printed.cells if cell not in printed.tabled)
    unknown = (cell for cell in spare if not printed.opening_roles(cell))
    rates = [figure.span for figure in printed.figures_in(unknown) if figure.percent]
    rated = [
        amount
        for amount in unnamed[-60:]
        for span in [amount.figures[0].span]
        if any(r.page == span.page and abs(r.y - span.y) < r.height / 2 for r in rates[-20:])
    ]
    return [each for each in rated if each.value]


def sums_of_lines(tables: list[Table]) -> Amounts:
    """After each table, since a later one may be a copy or an appendix."""
    sums: Amounts = {"amount": [], "tax": [], "gross": []}
    for table in tables:
        figures = [{"amount": e.priced.amount, **e.priced.others} for e in table.entries]
        for role, running in sums.items():
            if all(role in each for each in figures):
                running.append(added(running[-1:] + [amounts.of(each[role]) for each in figures]))
    return sums


def last(found: list[Amount], most: int = MOST, distinct: bool = True) -> list[Amount]:
    first: dict[object, Amount] = {}
    for each in found:
        first.setdefault(each.value if distinct else each, each)
    return list(first.values())[-most:]
