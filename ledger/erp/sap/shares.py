"""Which goods receipts a line is billed against. Sibling bills change it, so it is chosen last."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import ROUND_DOWN, Decimal
from fractions import Fraction

from ledger import money
from ledger.erp.obstacles import Obstacle
from ledger.erp.sap.history import Entry, Reference
from ledger.erp.sap.postings import STEP, Posting
from ledger.erp.sap.purchases import Item
from ledger.values import plain

Quantities = dict[Reference | None, Decimal]


@dataclass(frozen=True)
class Share:
    """One item of SAP's invoice."""

    receipt: Reference | None
    quantity: Decimal
    priced_quantity: Decimal
    amount: int


def of(
    line: Posting, item: Item, credit: bool, received: Iterable[Entry], billed: Iterable[Entry]
) -> list[Share]:
    came, charged = _by_receipt(item, received), _by_receipt(item, billed)
    if line.corrects_price:
        # SAP spreads a price correction over what was billed, without billing that again.
        taken = {receipt: quantity for receipt, quantity in charged.items() if quantity > 0}
        if not taken:
            raise Obstacle(f"{item} has nothing billed, so there is no price to correct.")
    elif not item.by_receipt:
        taken = {None: line.quantity}
    elif credit:  # goods that went back come first; then the latest delivery
        back = [(receipt, charged[receipt] - came.get(receipt, 0)) for receipt in charged]
        kept = [(receipt, min(charged[receipt], came.get(receipt, 0))) for receipt in charged]
        taken = _take(line, item, back + kept[::-1], "billed")
    else:
        room = [(receipt, came[receipt] - charged.get(receipt, 0)) for receipt in came]
        exact = [one for one in room if one[1] == line.quantity]  # most likely its own delivery
        taken = _take(line, item, exact[:1] or room, "received and not yet billed")
    return _priced(line, item, taken)


def _by_receipt(item: Item, entries: Iterable[Entry]) -> Quantities:
    """Oldest first."""
    totals: Quantities = defaultdict(Decimal)
    for entry in entries:
        if entry.item == item.id and (entry.receipt or not item.by_receipt):
            totals[entry.receipt if item.by_receipt else None] += entry.quantity
    return {key: totals[key].quantize(STEP, ROUND_DOWN) for key in sorted(totals, key=str)}


def _take(
    line: Posting, item: Item, room: Iterable[tuple[Reference | None, Decimal | int]], what: str
) -> Quantities:
    taken: Quantities = defaultdict(Decimal)
    left = line.quantity
    for receipt, most in room:
        if (some := min(left, most)) > 0:
            taken[receipt] += some
            left -= some
    if left:
        raise Obstacle(
            f"{item} has only {plain(line.quantity - left)} {item.unit} {what}, and this line is "
            f"for {plain(line.quantity)}. Check its history in SAP, then try again."
        )
    return taken


def _priced(line: Posting, item: Item, taken: Mapping[Reference | None, Decimal]) -> list[Share]:
    """Rounds running totals, so that the shares add up to the line exactly."""
    whole, shares = sum(taken.values()), []
    so_far, priced_before, amount_before = Decimal(0), Decimal(0), 0
    for receipt, quantity in taken.items():
        so_far += quantity
        priced = item.in_price_units(so_far).quantize(STEP)
        amount = money.round_half_up(line.amount * Fraction(so_far) / Fraction(whole))
        shares.append(Share(receipt, quantity, priced - priced_before, amount - amount_before))
        priced_before, amount_before = priced, amount
    return shares
