"""Rule 4: decide under the entity's lock whether this worker may send, and record that it may."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import ValidationError

from ledger import access, approvals, audit, clock
from ledger.approvals import Failure
from ledger.command import operation_id
from ledger.erp.records import order_lines
from ledger.models import Attempt, Entity, Mode, Observation, Operation
from ledger.operations import move, note, put_off, unchanged, update
from ledger.outcome import LEASE_GRACE, Lookup
from ledger.states import NOT_WRITTEN, WRITTEN, State
from ledger.values import digest, plain
from ledger.writing import turns
from ledger.writing.reads import Reads, changed


@dataclass(frozen=True)
class Wait:
    detail: str


PAUSED = Wait("New writes are paused for this entity.")
ORDER_BUSY = Wait("Waiting for another write on the same order to settle.")
ORDER_LAGS = Wait("Waiting for the order to show the last bill written to it.")


def claim(operation: Operation, turn: int, reads: Reads) -> Attempt | None:
    """None if it must wait, is blocked, already has its bill, or is another worker's."""
    # Durable: no caller's transaction may span the send and roll the claim back.
    with access.locked(operation.entity_id, durable=True) as entity:
        if not _as_read(operation):
            return None
        now = clock.now()
        if operation.state == State.READY and reads.own:
            _presume_sent(entity, operation, reads, now)
            return None
        match next(_objections(entity, operation, turn, reads, now), None):
            case Wait(detail):
                put_off(operation, detail=detail)
            case Failure() as failure:
                _stop(operation, failure)
            case None:
                return _record_attempt(entity, operation, reads, now)
    return None


def tampered(operation: Operation) -> Failure | None:
    try:
        same = digest(operation.stored_command) == operation.digest
        if same and operation.id == operation_id(operation.digest) and operation.command:
            return None
    except (ValueError, ValidationError):
        pass
    return Failure("bad_digest", "The stored command is not the one that was approved.")


def block(operation: Operation, failure: Failure) -> None:
    with access.locked(operation.entity_id):
        if _as_read(operation):
            _stop(operation, failure)


def _as_read(operation: Operation) -> bool:
    return unchanged(operation).filter(post_due=operation.post_due).exists()


def _objections(
    entity: Entity, operation: Operation, turn: int, reads: Reads, now: dt.datetime
) -> Iterator[Wait | Failure]:
    """The first one decides. The reads are judged last, once they are known to be current."""
    if entity.mode == Mode.PAUSED:
        yield PAUSED
    if entity.mode != Mode.LIVE:
        yield Failure("shadow", f"{entity} went back to shadow mode, where nothing is written.")
    if failure := approvals.outdated(entity, operation.command) or approvals.lapsed(operation, now):
        yield failure
    yield from _steps(operation)
    if turns.turn(operation) != turn:
        yield ORDER_BUSY
    if turns.unshown(entity, reads.orders, now, apart_from=operation.case_id):
        yield ORDER_LAGS
    yield from changed(operation, reads)


def _steps(operation: Operation) -> Iterator[Wait | Failure]:
    after = operation.command.after
    steps = Operation.objects.filter(entity=operation.entity_id, digest__in=after)
    states = list(steps.values_list("invoice", "state"))
    for invoice, state in states:
        if state in NOT_WRITTEN:
            yield Failure("step_failed", f"It had to follow {invoice}, which is {state}.")
    if sum(state in WRITTEN for _, state in states) < len(after):
        yield Wait("Waiting for an earlier step to be confirmed.")


def _stop(operation: Operation, failure: Failure) -> None:
    facts = {"cause": failure.cause, "detail": failure.detail}
    if operation.state == State.READY:
        move(operation, State.BLOCKED, audit.SYSTEM, **facts)
    else:  # something is, or may be, in the ERP: the state stands, and a person decides
        update(operation, post_due=False, **facts)
        note(operation, "operation.stopped", audit.SYSTEM, **facts)


def _record_attempt(
    entity: Entity, operation: Operation, reads: Reads, now: dt.datetime
) -> Attempt:
    posting, lines = operation.state == State.DRAFTED, order_lines(reads.orders)
    billed = [
        [*range_.key, plain(lines[range_.key].billed), plain(range_.quantity)]
        for range_ in operation.command.ranges
    ]
    attempt = _attempt(entity, operation, now)
    attempt.step, attempt.billed = ("post", []) if posting else ("create", billed)
    attempt.save()
    move(
        operation,
        State.DISPATCHING,
        attempt_count=attempt.number,
        write_key=reads.write_key,
        due_at=attempt.deadline + LEASE_GRACE,
    )
    return attempt


def _presume_sent(entity: Entity, operation: Operation, reads: Reads, now: dt.datetime) -> None:
    """Its bill is there though no send is on record, as after a restored backup."""
    attempt = _attempt(entity, operation, now)
    attempt.step, attempt.presumed = "create", True
    attempt.save()
    found = Lookup(bills=tuple(reads.own))
    Observation.objects.create(operation=operation, at=now, data=found.as_json())
    move(
        operation,
        State.UNKNOWN,
        attempt_count=attempt.number,
        write_key=reads.own[0].write_key or reads.write_key,
        detail="The ERP already holds a bill with this operation's id.",
    )


def _attempt(entity: Entity, operation: Operation, now: dt.datetime) -> Attempt:
    return Attempt(
        operation=operation,
        number=operation.attempt_count + 1,
        claimed_at=now,
        deadline=now + entity.destination.timeout,
    )
