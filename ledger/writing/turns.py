"""Rule 5: one order, one write at a time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from uuid import UUID

from django.db.models import Count, Q, QuerySet, Sum

from ledger import clock
from ledger.bill import exceeds
from ledger.command import Command
from ledger.erp.records import ErpBill, LineKey, Order, order_lines
from ledger.models import Attempt, Entity, Operation, OperationOrder
from ledger.operations import siblings
from ledger.states import HOLDS_KEY, HOLDS_ORDERS, State


def turn(operation: Operation) -> int | None:
    """None while another write holds one of its orders; else the claims made on them."""
    # Two drafts on one order both count in `billed`; they must not wait for each other.
    busy = HOLDS_ORDERS - {State.DRAFTED} if operation.state == State.DRAFTED else HOLDS_ORDERS
    others = siblings(operation).aggregate(
        busy=Count("pk", filter=Q(state__in=busy)), claims=Sum("attempt_count", default=0)
    )
    return None if others["busy"] else int(others["claims"])


def unexplained(orders: Sequence[Order], bills: Iterable[ErpBill]) -> dict[LineKey, Decimal]:
    """Each line's `billed`, less what these bills account for.

    Taken at a claim and again later, it has moved by our bill's quantity once that shows,
    whatever else has been billed, credited or voided meanwhile.
    """
    lines = order_lines(orders)
    rest = {key: line.billed for key, line in lines.items()}
    for bill in bills:
        sign = 0 if bill.void else -1 if bill.kind == "credit_note" else 1
        for line in bill.lines:
            if (key := (line.order or "", line.order_line or "")) in rest:
                rest[key] -= sign * (line.quantity or 0) * (lines[key].ratio(line.unit) or 1)
    return rest


def unshown(
    entity: Entity, orders: Sequence[Order], bills: Sequence[ErpBill], apart_from: UUID
) -> dict[LineKey, Decimal]:
    """What we have sent on each order line that its `billed` does not show yet.

    Only a line's last write can be missing: each earlier one showed before the next was claimed.
    """
    in_window = Q(deadline__gt=clock.now() - entity.destination.settle)
    sent = _holders(entity, orders, apart_from).exclude(state=State.READY)
    attempts = Attempt.objects.filter(
        in_window | Q(operation__state__in=HOLDS_ORDERS), operation__in=sent
    )
    missing: dict[LineKey, Decimal] = {}
    for id_, erp_id, billed in attempts.order_by("pk").values_list(
        "operation", "operation__erp_id", "billed"
    ):
        own = {bill.id: bill for bill in bills if bill.operation == str(id_) or bill.id == erp_id}
        voided = bool(own) and all(bill.void for bill in own.values())
        now = unexplained(orders, (bill for bill in bills if bill.id not in own))
        for order, line, before, quantity in billed:
            missing.pop(key := (order, line), None)
            if key in now and not voided and _lags(now[key], Decimal(before), Decimal(quantity)):
                missing[key] = Decimal(quantity)
    return missing


def pending(
    entity: Entity, orders: Sequence[Order], bills: Sequence[ErpBill], apart_from: UUID
) -> dict[LineKey, Decimal]:
    """What is approved or sent on each order line, and not yet in its `billed`."""
    totals = defaultdict(Decimal, unshown(entity, orders, bills, apart_from))
    ready = _holders(entity, orders, apart_from).filter(state=State.READY)
    for stored in ready.values_list("stored_command", flat=True):
        for range_ in Command.model_validate(stored).ranges:
            totals[range_.key] += range_.quantity
    return totals


def _lags(billed: Decimal, before: Decimal, quantity: Decimal) -> bool:
    if quantity < 0:
        return exceeds(billed, before + quantity)
    return quantity > 0 and exceeds(before + quantity, billed)


def _holders(entity: Entity, orders: Sequence[Order], case: UUID) -> QuerySet[Operation]:
    on_orders = OperationOrder.objects.filter(order__in=[order.id for order in orders])
    holders = entity.operations.filter(pk__in=on_orders.values("operation"), state__in=HOLDS_KEY)
    return holders.exclude(case_id=case)
