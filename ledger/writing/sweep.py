"""Rule 2: the table is the queue. A sweep finds all work; a message only hurries it."""

import datetime as dt
import logging
from uuid import UUID

from ledger import clock, wake
from ledger.models import Mode, Operation
from ledger.operations import put_off
from ledger.states import State
from ledger.writing.dispatch import dispatch
from ledger.writing.reconcile import RECONCILED, conclude, reconcile

logger = logging.getLogger(__name__)

BATCH = 500
PATIENCE = dt.timedelta(seconds=10)  # before a message, or the worker that took it, counts as lost


def sweep() -> None:
    now = clock.now()
    due = Operation.objects.filter(due_at__lte=now).exclude(woken_at__gt=now - PATIENCE)
    batch = list(due.order_by("due_at").values_list("pk", flat=True)[:BATCH])
    due.filter(pk__in=batch).update(woken_at=now)
    for operation_id in batch:
        wake.send(operation_id)


def advance(operation_id: UUID) -> None:
    """Does whatever the operation's state calls for. Safe to run twice, or at any time."""
    now = clock.now()
    due = Operation.objects.filter(pk=operation_id, due_at__lte=now)
    if not due.update(due_at=now + PATIENCE, woken_at=None):
        return  # a doubled message. This saves work; it is the claim that keeps the promise.
    operation = Operation.objects.select_related("entity__destination").get(pk=operation_id)
    paused = operation.entity.mode == Mode.PAUSED
    try:
        if operation.state == State.DISPATCHING:
            conclude(operation)  # nothing, unless its worker has replied or outstayed the lease
        elif operation.state == State.READY or (operation.post_due and not paused):
            dispatch(operation)
        elif operation.state in RECONCILED:
            reconcile(operation)
    except Exception:  # one bad row must not stop the others
        logger.exception("Could not advance %s.", operation)
        put_off(operation)
