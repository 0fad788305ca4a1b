"""Rule 2: the table is the queue. A sweep finds all work; a message only hurries it."""

import datetime as dt
import logging
from collections.abc import Mapping
from uuid import UUID

from django.db.models import Q, QuerySet

from ledger import clock, wake
from ledger.models import Mode, Operation, Slot, Wish
from ledger.operations import put_off, unchanged
from ledger.states import NEXT, State
from ledger.writing import slots
from ledger.writing.dispatch import discard, dispatch
from ledger.writing.reconcile import conclude, reconcile

logger = logging.getLogger(__name__)

PATIENCE = dt.timedelta(seconds=10)  # before a message, or the worker that took it, counts as lost

_SENDS = Q(state=State.READY) | ~Q(wish="")
LANES: Mapping[slots.Lane, Q] = {"send": _SENDS, "look": ~_SENDS}


def sweep() -> None:
    """Wakes as many as there are slots for, so that no backlog ever stands in the broker."""
    now = clock.now()
    slots.release_the_dead(now)
    due = Operation.objects.filter(due_at__lte=now)
    for name in sorted(set(due.values_list("entity__destination__name", flat=True).distinct())):
        for lane in LANES:
            _wake_due(name, lane, slots.free(name, lane, now).count(), now)


def advance(operation_id: UUID) -> None:
    """Does whatever the operation's state calls for. Safe to run twice, or at any time."""
    now = clock.now()
    row = Operation.objects.filter(pk=operation_id, due_at__lte=now)
    if (operation := row.select_related("entity__destination").first()) is None:
        return  # a doubled message. This saves work; it is the claim that keeps the promise.
    destination = operation.entity.destination
    lane: slots.Lane = "send" if operation.state == State.READY or operation.wish else "look"
    with slots.held(destination, lane, operation.id) as slot:
        if not slot:
            row.update(woken_at=None)  # the next worker to finish in this lane passes it on
            return
        if row.update(due_at=now + PATIENCE, woken_at=None):
            _work(operation)
    _wake_due(destination.name, lane, 1, clock.now())


def _work(operation: Operation) -> None:
    # A draft's post waits out a pause, being looked at meanwhile. A resend is turned down.
    waits = operation.entity.mode == Mode.PAUSED and operation.state != State.UNKNOWN
    writes = operation.wish and not waits
    try:
        if operation.state == State.DISPATCHING:
            conclude(operation)  # nothing, unless its worker has replied or outstayed the lease
        elif writes and operation.wish == Wish.DISCARD:
            discard(operation)
        elif writes or operation.state == State.READY:
            dispatch(operation)
        elif operation.state in NEXT:
            reconcile(operation)
        else:
            unchanged(operation).update(due_at=None)
    except Exception:  # one bad row must not stop the others
        logger.exception("Could not advance %s.", operation)
        put_off(operation)


def _wake_due(destination: str, lane: slots.Lane, count: int, now: dt.datetime) -> None:
    due = _unattended(lane, now).filter(entity__destination__name=destination)
    if batch := list(due.order_by("due_at", "created_at").values_list("pk", flat=True)[:count]):
        Operation.objects.filter(pk__in=batch).update(woken_at=now)
    for operation_id in batch:
        wake.send(operation_id)


def _unattended(lane: slots.Lane, now: dt.datetime) -> QuerySet[Operation]:
    in_hand = Slot.objects.filter(lane=lane, held_until__gt=now, operation__isnull=False)
    return (
        Operation.objects.filter(LANES[lane], due_at__lte=now)
        .exclude(woken_at__gt=now - PATIENCE)
        .exclude(pk__in=in_hand.values("operation"))
    )
