"""Which of the ERP's changed bills need the entity's lock. Nearly all are as we just wrote them."""

from collections.abc import Sequence

from ledger.compare import fingerprint
from ledger.erp.records import ErpBill
from ledger.keys import loose_number
from ledger.models import Entity
from ledger.states import WRITTEN, State


def worth_a_look(entity: Entity, bills: Sequence[ErpBill]) -> list[ErpBill]:
    """Sets aside only those for which the scan, holding the lock now, would do nothing."""
    # Read first, so that one confirmed between the two queries is in the second.
    sending = entity.operations.filter(state=State.DISPATCHING).exclude(kind="void")
    on_the_wire = set(map(str, sending.values_list("pk", flat=True)))
    holders = entity.operations.filter(erp_id__in=[bill.id for bill in bills])
    rows = list(holders.values_list("erp_id", "state", "fingerprint"))
    held = {erp_id for erp_id, _, _ in rows}
    settled = {erp_id: mark for erp_id, state, mark in rows if state in WRITTEN}
    numbers = _our_numbers(entity, [b for b in bills if b.id not in held and not marked(b)])

    def matters(bill: ErpBill) -> bool:
        if bill.id in held:
            return bill.id not in settled or settled[bill.id] != fingerprint(bill)
        if marked(bill):  # the read-back is about to find one that is on the wire
            return bill.void or bill.operation not in on_the_wire
        return number_of(bill) in numbers

    return list(filter(matters, bills))


def marked(bill: ErpBill) -> bool:
    return bool(bill.operation or bill.write_key)


def number_of(bill: ErpBill) -> tuple[str, str]:
    return bill.vendor, loose_number(bill.invoice)


def _our_numbers(entity: Entity, strangers: Sequence[ErpBill]) -> set[tuple[str, str]]:
    alike = entity.operations.filter(
        vendor__in={bill.vendor for bill in strangers},
        loose_number__in={loose_number(bill.invoice) for bill in strangers},
    )
    return set(alike.values_list("vendor", "loose_number"))
