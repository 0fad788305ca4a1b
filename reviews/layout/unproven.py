"""The total where no sum on the page bears it out."""

from itertools import product

from reviews.layout.amounts import Amount, Amounts, added
from reviews.layout.candidates import HIGHEST_RATE, Totals, adjustments, last, signed
from reviews.layout.pricing import CENT
from reviews.layout.printed import Printed

UNPROVEN = "The amounts on the page do not add up to its total. Check them."
UNSURE = "The total is left out: no amount is clearly it, and the page's sums do not settle it."


def by_labels(printed: Printed, found: Amounts) -> Totals:
    """With no sum to check, only labels that do not contradict each other count."""
    total = _undisputed(found)
    # Where sums have cents, a total without any is a count.
    if not total or (printed.decimal and not total.figures[0].money):
        if found["gross"] or found["total"] or found["due"]:
            printed.note(UNSURE)
        return Totals()
    stated = found["all_tax"] or [*found["tax"], *found["included_tax"]]
    tax = stated[0] if len({abs(each.value) for each in stated}) == 1 else None
    if not tax and stated and stated == found["included_tax"]:
        tax = added(last(stated))  # one for each rate
    if tax and abs(tax.value) > abs(total.value) * HIGHEST_RATE:
        tax = None
    for net, way in product(last(found["net"]), adjustments(found, total.value)):
        if added([net, *way.values()]).value == total.value:  # no tax, or prices that include it
            return Totals(total, tax and signed(tax, total.value), way)
    if found["net"] and not _is_near_the_net(total, found):
        printed.note(UNSURE)
        return Totals()
    if found["net"]:
        printed.note(UNPROVEN)
        tax = tax if tax and _is_the_whole_tax(printed, tax, total) else None
    return Totals(total, tax and signed(tax, total.value))


def _is_near_the_net(total: Amount, found: Amounts) -> bool:
    """An amount due may hold a payment or an old balance under a label that is not known."""
    net = max(abs(each.value) for each in found["net"])
    return total not in found["due"] or net <= abs(total.value) <= net * (1 + HIGHEST_RATE)


def _is_the_whole_tax(printed: Printed, tax: Amount, total: Amount) -> bool:
    """Not one rate's share of it, nor a figure from a column of rates."""
    if not (label := tax.label) or abs(label.span.y - tax.place[1]) > label.span.height / 2:
        return False
    row = [label.cell, *label.grid.beside(label.cell)]
    rates = [figure.value / 100 for figure in printed.figures_in(row) if figure.percent]
    return all(abs((total.value - tax.value) * rate - tax.value) <= 2 * CENT for rate in rates)


def _undisputed(found: Amounts) -> Amount | None:
    settled = any(each.value for role in ("prepaid", "earlier", "withheld") for each in found[role])
    due = [] if settled else found["due"]
    largest = sorted(found["total"], key=lambda each: abs(each.value))[-1:]
    named = found["gross"] or [*found["total"][-1:], *largest, *due]
    clear = any(not each.qualified or each.figures[0].mark for each in named)
    if not clear or len({abs(each.value) for each in named}) != 1:
        return None
    later = [tax for tax in found["tax"] + found["all_tax"] if tax.place > named[0].place]
    may_be_net = not found["gross"] and not due and any(tax.value for tax in later)
    return None if may_be_net else named[0]
