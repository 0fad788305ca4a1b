"""Rules 8 and 9: establish what became of a write, by reading and by nothing else."""

from ledger import access, breaches, clock, originals
from ledger.command import Original
from ledger.models import Breach, Operation, Wish
from ledger.operations import after_tries, afterwatch, move, put_off, unchanged
from ledger.outcome import Conclusion, History, Lookup, derive
from ledger.states import NEXT, UNRESOLVED, State
from ledger.values import Json
from ledger.wake import wake
from ledger.writing.history import history
from ledger.writing.lookup import look_up, record


def reconcile(operation: Operation, thorough: bool = False) -> None:
    """Goes on while the entity is paused and after the approval has expired: it writes nothing."""
    look_up(operation, thorough)
    conclude(operation)


def conclude(operation: Operation) -> None:
    with access.locked(operation.entity_id):
        operation.refresh()
        store_conclusion(operation)


def store_conclusion(operation: Operation) -> None:
    """For a caller that holds the lock, and has read the operation under it."""
    if operation.state == State.READY or operation.state not in NEXT:
        return
    known = history(operation)
    ending = _unless_taken(operation, derive(State(operation.state), known, clock.now()))
    facts: Json = {"looked_at": known.looks[-1].begun if known.looks else None}
    if ending.state == State.DISPATCHING:
        return  # a worker still holds the lease
    if ending.state == operation.state:
        _stay(operation, ending, facts)
    else:
        _move(operation, ending, known, facts)


def taken(operation: Operation, erp_id: str) -> bool:
    """An ERP that was reset or replaced gives its ids out again."""
    if erp_id == operation.erp_id:
        return False
    holders = Operation.objects.filter(entity=operation.entity_id, erp_id=erp_id)
    return any(
        state != State.VOIDED or cause == originals.CREDITED  # a credited bill still stands
        for state, cause in holders.values_list("state", "cause")
    )


def _unless_taken(operation: Operation, ending: Conclusion) -> Conclusion:
    if not ending.erp_id or not taken(operation, ending.erp_id):
        return ending
    if ending.state in {State.LATE, State.VOIDED}:
        return Conclusion(ending.state, ending.detail)
    detail = f"Its bill has the id {ending.erp_id}, which an earlier operation's bill had."
    return Conclusion(State.MISMATCHED, detail)


def _stay(operation: Operation, ending: Conclusion, facts: Json) -> None:
    if operation.state not in UNRESOLVED:
        unchanged(operation).update(due_at=afterwatch(operation), **facts)
    else:  # a failed check's words stand until someone acts on them
        put_off(operation, **facts, **({} if operation.cause else {"detail": ending.detail}))


def _move(operation: Operation, ending: Conclusion, known: History, facts: Json) -> None:
    last = known.sends[-1]
    if ending.state == State.DRAFTED and (last.step == "create" or last.outcome == "not_started"):
        facts["wish"] = Wish.SEND  # no post has been tried, so it needs no operator
    if ending.state == State.READY:
        facts["due_at"] = clock.now() + after_tries(operation.attempt_count)
    if ending.erp_id:
        facts["erp_id"] = ending.erp_id
    move(operation, ending.state, detail=ending.detail, fingerprint=ending.fingerprint, **facts)
    if operation.wish and last.step == "create":
        wake(operation.id)
    if ending.state in {State.MISMATCHED, State.LATE}:
        breaches.of_state(operation, known.live_bills())
    settle_original(operation, known)


def settle_original(operation: Operation, known: History) -> None:
    """What a void's or credit note's new state means for the operation that it undoes."""
    if (named := known.command.original) is None:
        return
    original = Operation.objects.get(pk=named.operation)
    if known.command.action == "create":
        _weigh_credits(original, named)
    elif operation.state == State.CONFIRMED:
        record(original, known.answered[-1].begun, Lookup(bills=tuple(known.bills())))
        store_conclusion(original)


def _weigh_credits(original: Operation, named: Original) -> None:
    in_full = originals.credited_in_full(original)
    if in_full and original.state in originals.CREDITABLE:
        facts: Json = {"cause": originals.CREDITED, "fingerprint": named.fingerprint}
        move(original, State.VOIDED, detail="Credited in full. It stays in the ERP.", **facts)
    elif original.cause == originals.CREDITED and not in_full:
        detail = f"{original.invoice} stands again: its credit note was changed or voided."
        breaches.of_bill(original.entity, Breach.Kind.SECOND_BILL, named.erp_id, detail, original)
