"""Is what is billed within what was ordered and received?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from ledger.bill import exceeds
from ledger.command import Range
from ledger.erp.records import LineKey, OrderLine
from ledger.values import plain
from reviews.matching.facts import Facts
from reviews.matching.findings import Finding, finding
from reviews.matching.rows import Row


@dataclass(frozen=True)
class _Use:
    """All of the invoice's lines on one order line."""

    first: Row
    ordered: OrderLine
    now: Decimal

    @property
    def before(self) -> Decimal:
        return self.ordered.billed + self.ordered.pending

    def finding(self, code: str, words: str) -> Finding:
        order, line = self.first.key
        return finding(code, f"{order} line {line}: {words}", self.first.number)


def check(facts: Facts, rows: Sequence[Row]) -> Iterator[Finding]:
    for row in rows:
        if row.line.order is None:
            coded = f"; it is coded to account {row.line.account}" if row.line.account else ""
            yield finding("no_order", f"Line {row.number} has no order{coded}.", row.number)
        elif row.ordered and row.quantity is None:
            yield finding(
                "unit_mismatch",
                f"Line {row.number} is in “{row.line.unit}” and {row.line.order} in "
                f"“{row.ordered.unit or 'its own unit'}”, with no conversion between them.",
                row.number,
            )
    for use in _uses(rows):
        yield from _credited(use) if facts.bill.kind == "credit_note" else _billed(use)


def ranges(facts: Facts, rows: Sequence[Row]) -> list[Range]:
    """What may have been billed by the time of the write, without changing what was approved."""
    return [_range(use, credit=facts.bill.kind == "credit_note") for use in _uses(rows)]


def _uses(rows: Sequence[Row]) -> list[_Use]:
    uses: dict[LineKey, _Use] = {}
    for row in rows:
        if row.ordered and row.quantity is not None:
            use = uses.get(row.key) or _Use(row, row.ordered, Decimal(0))
            uses[row.key] = replace(use, now=use.now + row.quantity)
    return list(uses.values())


def _billed(use: _Use) -> Iterator[Finding]:
    total, received = use.before + use.now, use.first.received
    billed = f"{plain(total)} billed"
    if use.before:
        billed += f" ({plain(use.before)} before, {plain(use.now)} now)"
    if exceeds(total, use.ordered.quantity):
        yield use.finding("over_ordered", f"{billed}, {plain(use.ordered.quantity)} ordered.")
    if use.ordered.needs_receipt and received is not None and exceeds(total, received):
        yield use.finding("not_received", f"{billed}, only {plain(received)} received.")


def _credited(use: _Use) -> Iterator[Finding]:
    if exceeds(use.now, use.before):
        words = f"{plain(use.now)} credited, only {plain(use.before)} billed."
        yield use.finding("credit_exceeds", words)


def _range(use: _Use, credit: bool) -> Range:
    order, line = use.first.key
    if credit:
        return Range(order=order, line=line, quantity=-use.now, billed_min=use.now)
    return Range(
        order=order,
        line=line,
        quantity=use.now,
        # A reviewer who passes an excess passes that excess, and no more.
        billed_max=max(use.ordered.quantity - use.now, use.before),
        within_received=use.ordered.needs_receipt,
    )
