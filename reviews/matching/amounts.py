"""Do the invoice's own sums hold, and are its tax and freight what they should be?"""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from ledger import money
from ledger.bill import Bill
from reviews.matching.facts import Facts
from reviews.matching.findings import Finding, finding
from reviews.matching.rows import Row


def check(facts: Facts, rows: Sequence[Row]) -> Iterator[Finding]:
    bill = facts.bill
    yield from _total(bill)
    for row in rows:
        yield from _line(bill, row)
    yield from _tax(bill, rows)
    if bill.freight > (allowance := facts.rules.freight_in(bill.currency)):
        limit = money.figure(allowance, bill.currency)
        yield finding("freight", f"Freight is {bill.show(bill.freight)}; the allowance is {limit}.")


def _total(bill: Bill) -> Iterator[Finding]:
    lines = sum(line.amount for line in bill.lines)
    total = lines + bill.freight - bill.discount + bill.tax + bill.rounding
    if total != bill.total:
        yield finding(
            "arithmetic",
            f"The total is {bill.show(bill.total)}, but lines, freight, discount, tax and "
            f"rounding come to {bill.show(total)}.",
        )


def _line(bill: Bill, row: Row) -> Iterator[Finding]:
    line = row.line
    if not line.quantity:  # a price correction
        return
    units = Fraction(line.quantity) / Fraction(line.price_per)
    follows = money.scaled(units * Fraction(line.unit_price), bill.currency) - line.discount
    half_a_digit = Fraction(10) ** int(line.unit_price.as_tuple().exponent) / 2
    if abs(line.amount - follows) > 1 + money.scaled(abs(units) * half_a_digit, bill.currency):
        yield finding(
            "arithmetic",
            f"Line {row.number} says {bill.show(line.amount)}, but its quantity, price and "
            f"discount give {bill.show(money.round_half_up(follows))}.",
            row.number,
        )


def _tax(bill: Bill, rows: Sequence[Row]) -> Iterator[Finding]:
    rates = [row.ordered.tax_rate if row.ordered else None for row in rows]
    shares = [Fraction(rate) / 100 for rate in rates if rate is not None]
    if len(shares) < len(rows):  # the tax on some line is anyone's guess
        return
    on_lines = sum(row.net * share for row, share in zip(rows, shares, strict=True))
    possible = [on_lines + bill.freight * share for share in {Fraction(0), *shares}]
    nearest = min(map(money.round_half_up, possible), key=lambda tax: abs(tax - bill.tax))
    if abs(bill.tax - nearest) > len(rows):
        message = f"Tax is {bill.show(bill.tax)}; the order's rates give {bill.show(nearest)}."
        yield finding("tax_variance", message)
