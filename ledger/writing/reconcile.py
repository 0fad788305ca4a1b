"""Rules 8 and 9: establish what became of a write, by reading and by nothing else."""

from django.contrib.auth.models import User

from ledger import access, clock
from ledger.erp.port import Reader, Unreadable
from ledger.erp.records import Job
from ledger.models import Observation, Operation, Role
from ledger.operations import move, note, put_off
from ledger.outcome import History, Lookup, derive
from ledger.refusals import Conflict
from ledger.states import State
from ledger.values import Json
from ledger.wake import wake
from ledger.writing.history import history

RECONCILED = {State.DISPATCHING, State.UNKNOWN, State.DRAFTED, State.MISMATCHED}


def reconcile(operation: Operation) -> None:
    """Goes on while the entity is paused and after the approval has expired: it writes nothing."""
    look_up(operation)
    conclude(operation)


def look_again(user: User, operation: Operation) -> None:
    """Brings the next look forward to now."""
    with access.locked(operation.entity_id):
        access.require(user, Role.OPERATOR, operation.entity_id)
        operation.refresh_from_db()
        if operation.state not in RECONCILED - {State.DISPATCHING}:
            raise Conflict(f"There is nothing to look for: the operation is {operation.state}.")
        note(operation, "operation.look_requested", access.actor(user))
        wake(operation.id)


def look_up(operation: Operation) -> None:
    known, begun = history(operation), clock.now()
    try:
        found = _search(operation, known, operation.entity.reader())
    except Unreadable as silence:
        found = Lookup(error=str(silence))
    Observation.objects.create(operation=operation, at=begun, data=found.as_json())


def conclude(operation: Operation) -> None:
    with access.locked(operation.entity_id):
        operation.refresh_from_db()
        if operation.state not in RECONCILED:
            return
        known = history(operation)
        ending = derive(State(operation.state), known, clock.now())
        if ending.state == operation.state == State.DISPATCHING:
            return  # a worker still holds the lease
        facts: Json = {
            "detail": ending.detail,
            "erp_id": ending.erp_id or operation.erp_id,
            "looked_at": known.looks[-1].begun if known.looks else None,
        }
        if ending.state == operation.state:
            put_off(operation, **facts | ({"detail": operation.detail} if operation.cause else {}))
        elif ending.state == State.DRAFTED and _post_untried(known):
            move(operation, ending.state, post_due=True, **facts)
            if known.sends[-1].step == "create":
                wake(operation.id)
        else:
            move(operation, ending.state, **facts)


def _post_untried(known: History) -> bool:
    last = known.sends[-1]
    return last.step == "create" or last.outcome == "not_started"


def _search(operation: Operation, known: History, reader: Reader) -> Lookup:
    ours = str(operation.id)
    seen = {bill.id for bill in known.bills()}
    named = {s.reply.id for s in known.sends if s.reply and s.reply.id and s.outcome == "done"}
    # Jobs before bills, so that a job's failure is followed by the look-up that must agree.
    jobs = None if seen or named else _jobs(ours, known, reader)
    named |= {job.bill for job in jobs or () if job.bill}
    bills = {bill.id: bill for bill in reader.bills_marked(operation.write_key)}
    for bill_id in sorted((seen | named) - bills.keys()):
        if bill := reader.bill(bill_id):
            bills[bill_id] = bill
    own = [bill for bill in bills.values() if bill.operation == ours or bill.id in seen]
    gone = sorted(seen - bills.keys())
    if gone or not own:
        reader.prove_access(operation.vendor)
    return Lookup(
        bills=tuple(own),
        gone=tuple(gone),
        others=tuple(bill.id for bill in bills.values() if bill not in own),
        jobs=jobs,
    )


def _jobs(operation: str, known: History, reader: Reader) -> tuple[Job, ...] | None:
    queued = {s.reply.id for s in known.sends if s.reply and s.reply.id and s.outcome == "queued"}
    try:
        jobs = {job_id: job for job_id in sorted(queued) if (job := reader.job(job_id))}
        if any(sent.outcome == "unknown" for sent in known.sends):
            jobs |= {job.id: job for job in reader.jobs(operation)}
    except Unreadable:
        return None  # the bill may be readable even so
    return tuple(jobs.values())
