"""Which operations bill the same orders."""

import datetime as dt
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple
from uuid import UUID

from ledger.models import Operation, OperationOrder


class Sibling(NamedTuple):
    id: UUID
    state: str
    attempts: int
    erp_id: str
    created_at: dt.datetime


_OnOrders = Mapping[str, list[tuple[UUID, Sibling]]]  # each with its case


def siblings(entity: str, orders: Sequence[str], case: UUID) -> list[Sibling]:
    """The operations of the entity's other cases on any of these orders, oldest first."""
    return _others(_on_orders(entity, orders), orders, case)


def siblings_of_each(operations: Sequence[Operation]) -> dict[Operation, list[Sibling]]:
    """For operations of one entity, in one query."""
    orders = {operation: operation.command.bill.orders for operation in operations}
    wanted = set[str]().union(*orders.values())
    found = _on_orders(operations[0].entity_id, wanted) if wanted else {}
    return {each: _others(found, orders[each], each.case_id) for each in operations}


def _on_orders(entity: str, orders: Collection[str]) -> _OnOrders:
    columns = ("case_id", "id", "state", "attempt_count", "erp_id", "created_at")
    rows = OperationOrder.objects.filter(order__in=orders, operation__entity=entity)
    found = defaultdict(list)
    for order, case, *facts in rows.values_list("order", *(f"operation__{c}" for c in columns)):
        found[order].append((case, Sibling(*facts)))
    return found


def _others(found: _OnOrders, orders: Sequence[str], case: UUID) -> list[Sibling]:
    others = {each for order in orders for its, each in found.get(order, ()) if its != case}
    return sorted(others, key=lambda other: (other.created_at, other.id))
