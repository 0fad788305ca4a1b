"""The total and the tax, chosen so that net + freight - discount + tax = total."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import product

from reviews.layout import amounts, candidates, unproven
from reviews.layout.amounts import Amount, Amounts, added
from reviews.layout.candidates import (
    HIGHEST_RATE,
    MOST,
    Totals,
    adjustments,
    last,
    signed,
    with_sum,
)
from reviews.layout.pricing import CENT
from reviews.layout.printed import Printed
from reviews.layout.tables import Table


def read(printed: Printed, found: Amounts, tables: list[Table]) -> Totals:
    sums = candidates.sums_of_lines(tables)
    nets = last([*found["net"], *found["total"]]) + sums["amount"][-MOST:]
    taxes = candidates.taxes(found) + sums["tax"][-1:]
    named = last([*found["gross"], *found["total"], *found["due"]])
    before_payments = [
        added([due, signed(paid, due.value)])
        for due in last([*found["due"], *named])
        for paid in [*with_sum(found["prepaid"]), *found["withheld"][-1:]]
    ]
    unnamed = [amounts.of(f) for f in printed.figures_in(printed.cells) if f.money]
    doubtful = found["gross"] or [*found["total"], *found["due"]]
    for totals, their_taxes in (
        (named, taxes),
        (before_payments + sums["gross"][-1:], taxes),
        (named, candidates.beside_a_rate(printed, unnamed) if not taxes else []),
        (last(unnamed, 60) if not found["gross"] else [], [t for t in taxes if t.value]),
    ):
        proofs = list(_proofs(found, totals, their_taxes, nets))
        best = max(proofs, key=lambda proof: _merit(proof, found, sums), default=None)
        if best and not _outbid(best, doubtful, found):
            return best
    return unproven.by_labels(printed, found)


def _proofs(
    found: Amounts, totals: list[Amount], taxes: list[Amount], nets: list[Amount]
) -> Iterator[Totals]:
    by_size = {abs(tax.value): tax for tax in reversed(taxes)}
    roundings = {sign * each.value for each in found["rounding"][-2:] for sign in (1, -1)}
    for total in (each for each in totals if each.value):
        for net, way in product(nets, adjustments(found, total.value)):
            if net.figures == total.figures:
                continue
            before_tax = abs(net.value.copy_sign(total.value) + added(list(way.values())).value)
            for rounding, slip in product({Decimal(0), *roundings}, (Decimal(0), CENT, -CENT)):
                tax = by_size.get(abs(total.value) - before_tax - rounding + slip)
                plausible = tax and abs(tax.value) <= max(abs(net.value), before_tax) * HIGHEST_RATE
                if tax and plausible and _one_currency(total, tax, net):
                    yield Totals(total, signed(tax, total.value), way, exact=not slip)


def _merit(proof: Totals, found: Amounts, sums: Amounts) -> tuple[object, ...]:
    """One rate's row adds up too, and so may a specimen or a copy in another currency."""
    total, tax = proof.total, proof.tax.value if proof.tax else Decimal(0)
    if not total:
        return ()
    with_lines = any(
        abs(added([lines, *way.values()]).value + tax - total.value) <= CENT
        for lines in sums["amount"][-1:]
        for way in adjustments(found, total.value)
    )
    rounded = any(0 < abs(r.value) < 1 and r.place < total.place for r in found["rounding"][-1:])
    size = abs(total.value)
    return (
        bool(tax),
        not rounded,
        with_lines,
        -total.place[0],
        size,
        proof.exact,
        -len(proof.adjustments),
    )


def _one_currency(*parts: Amount) -> bool:
    return len(set(map(amounts.currency_of, parts)) - {""}) < 2


def _outbid(proof: Totals, doubtful: list[Amount], found: Amounts) -> bool:
    """A larger total further down, with nothing to account for it, means a charge was missed."""
    total = proof.total
    if not total or found["earlier"] or found["rounding"] or total in found["gross"][-1:]:
        return False
    return any(
        abs(other.value) > abs(total.value) + CENT and _one_currency(other, total)
        for other in doubtful
        if other.place[0] == total.place[0] and other.place >= total.place
        if not other.qualified
    )
