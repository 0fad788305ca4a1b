"""Rule 5: one order, one write at a time."""

import datetime as dt
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from uuid import UUID

from django.db.models import Count, Q, QuerySet, Sum

from ledger.bill import exceeds
from ledger.command import Command
from ledger.erp.records import LineKey, Order, order_lines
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


def unshown(
    entity: Entity, orders: Sequence[Order], now: dt.datetime, apart_from: UUID | None
) -> dict[LineKey, Decimal]:
    """What we have sent on each order line that its `billed` does not show yet.

    Only a line's last write can be missing: each earlier one showed before the next was claimed.
    """
    recent = Q(deadline__gt=now - entity.destination.settle) | Q(operation__state__in=HOLDS_ORDERS)
    sent = _holders(entity, orders, apart_from).exclude(state=State.READY)
    last: dict[LineKey, tuple[Decimal, Decimal]] = {}
    attempts = Attempt.objects.filter(recent, operation__in=sent).order_by("pk")
    for billed in attempts.values_list("billed", flat=True):
        for order, line, before, quantity in billed:
            last[order, line] = Decimal(before), Decimal(quantity)
    lines = order_lines(orders)
    return {
        key: quantity
        for key, (before, quantity) in last.items()
        if key in lines and _lags(lines[key].billed, before, quantity)
    }


def pending(
    entity: Entity, orders: Sequence[Order], now: dt.datetime, apart_from: UUID | None
) -> dict[LineKey, Decimal]:
    """What is approved or sent on each order line, and not yet in its `billed`."""
    totals = defaultdict(Decimal, unshown(entity, orders, now, apart_from))
    ready = _holders(entity, orders, apart_from).filter(state=State.READY)
    for stored in ready.values_list("stored_command", flat=True):
        for range_ in Command.model_validate(stored).ranges:
            totals[range_.key] += range_.quantity
    return totals


def _lags(billed: Decimal, before: Decimal, quantity: Decimal) -> bool:
    if quantity < 0:
        return exceeds(billed, before + quantity)
    return quantity > 0 and exceeds(before + quantity, billed)


def _holders(entity: Entity, orders: Sequence[Order], case: UUID | None) -> QuerySet[Operation]:
    on_orders = OperationOrder.objects.filter(order__in=[order.id for order in orders])
    holders = entity.operations.filter(pk__in=on_orders.values("operation"), state__in=HOLDS_KEY)
    return holders.exclude(case_id=case) if case else holders
