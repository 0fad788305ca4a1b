"""Rules 3 to 8 in order. The only module that holds an adapter's writer."""

import logging

from ledger import clock
from ledger.compare import differences
from ledger.erp import adapters
from ledger.erp.deadline import deadline
from ledger.erp.port import Reply, Unreadable, Write, Writer
from ledger.models import Attempt, Entity, Mode, Observation, Operation
from ledger.operations import put_off
from ledger.states import State
from ledger.writing import claim, turns
from ledger.writing.reads import Reads, passed_twins, read_again
from ledger.writing.reconcile import conclude, look_up, reconcile

logger = logging.getLogger(__name__)


def dispatch(operation: Operation) -> None:
    """Sends a ready operation's bill, or posts a drafted one's draft, if it may be sent now."""
    if failure := claim.tampered(operation):
        return claim.block(operation, failure)
    if operation.entity.mode == Mode.PAUSED:  # the claim would say so too; spare the ERP the reads
        return put_off(operation, detail=claim.PAUSED.detail)
    turn = turns.turn(operation)  # before the reads, or they may miss a sibling's bill
    if turn is None:
        return put_off(operation, detail=claim.ORDER_BUSY.detail)
    try:
        reads = read_again(operation, operation.entity.reader())
    except Unreadable as silence:
        return put_off(operation, detail=f"Not sent: the ERP could not be read first. {silence}")
    if operation.state == State.DRAFTED and not _draft_stands(operation, reads):
        return reconcile(operation)
    if attempt := claim.claim(operation, turn, reads):
        _settle(operation, attempt, _send(operation, attempt, reads))


def _draft_stands(operation: Operation, reads: Reads) -> bool:
    live = [bill for bill in reads.own if not bill.void]
    return [(bill.id, bill.draft) for bill in live] == [
        (operation.erp_id, True)
    ] and not differences(operation.command, operation.digest, live[0])


def _send(operation: Operation, attempt: Attempt, reads: Reads) -> Reply:
    """Once, and only within the claim's deadline."""
    write = Write(
        bill=operation.command.bill,
        write_key=operation.write_key,
        operation=str(operation.id),
        digest=operation.digest,
        stamps=reads.stamps,
        seen_twins=passed_twins(operation, reads),
    )
    writer = _writer(operation.entity)
    try:
        with deadline((attempt.deadline - clock.now()).total_seconds()):
            if attempt.step == "post":
                return writer.post(write, next(b for b in reads.own if b.id == operation.erp_id))
            return writer.create(write)
    except Exception as error:  # a bug of ours can strike after the bytes have left
        logger.exception("Sending %s failed.", operation)
        return Reply(outcome="unknown", message=f"erpcontrol failed ({type(error).__name__}).")


def _settle(operation: Operation, attempt: Attempt, reply: Reply) -> None:
    # First, so that a crash below keeps the reply.
    Observation.objects.create(
        operation=operation, attempt=attempt, at=clock.now(), data=reply.as_json()
    )
    if reply.outcome in {"done", "refused"}:  # either claim needs a read that agrees
        look_up(operation)
    conclude(operation)  # from every attempt: this one's refusal cannot erase an earlier doubt


def _writer(entity: Entity) -> Writer:
    settings = entity.destination.settings
    return adapters.named(settings.adapter).writer(settings, entity.code)
