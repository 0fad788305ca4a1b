"""Proposing to void a bill that we created: a case of its own, for a reviewer to approve."""

from django.contrib.auth.models import User

from ledger import access, clock
from ledger.command import void_key
from ledger.models import Operation, Role
from ledger.refusals import Refusal, required_reason
from ledger.states import HOLDS_KEY
from ledger.writing.history import history
from reviews import revisions
from reviews.evidence import gather_for_void
from reviews.judging import draw_up_void
from reviews.models import Case, Status
from reviews.revisions import Proposed

PROPOSERS = (Role.CLERK, Role.OPERATOR)


def propose_void(user: User, operation: Operation, erp_id: str, reason: str) -> Proposed:
    """While a void of this bill is undecided or under way, asking again gives that same case."""
    access.require_any(user, PROPOSERS, operation.entity_id)
    reason = required_reason(reason)
    if operation.kind == "void" or erp_id not in {bill.id for bill in history(operation).bills()}:
        raise Refusal(f"Bill {erp_id} is not this operation's.")
    packet = gather_for_void(operation.entity, operation.command.bill, erp_id)
    with access.locked(operation.entity_id) as entity:
        case = entity.cases.filter(proposals__content=void_key(entity.code, erp_id)).first()
        if case and (
            case.status == Status.OPEN or (case.operation and case.operation.state in HOLDS_KEY)
        ):
            return Proposed(case.latest(), new=False)
        authors = access.identities(user).union(case.latest().command.authors if case else ())
        case = case or Case(
            entity=entity,
            vendor_name=entity.cases.get(pk=operation.case_id).vendor_name,
            created_at=clock.now(),
        )
        proposal = draw_up_void(entity, case, operation, erp_id, packet, authors)
        proposal.invoice = {"rationale": reason}
        return revisions.save(entity, proposal, packet, access.actor(user))


def check_again(caller: access.Caller, case: Case, seen: str) -> Proposed:
    previous = case.latest()
    command, erp_id = previous.command, previous.command.voids().erp_id
    operation = Operation.objects.get(pk=command.voids().operation)
    packet = gather_for_void(case.entity, command.bill, erp_id)
    with access.locked(case.entity_id) as entity:
        case = entity.cases.get(pk=case.pk)
        revisions.require_revisable(case, seen)
        proposal = draw_up_void(entity, case, operation, erp_id, packet, set(command.authors))
        proposal.invoice = previous.invoice
        return revisions.save_if_changed(entity, proposal, previous, packet, access.actor(caller))
