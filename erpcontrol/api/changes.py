"""What a proposer may do to a case: withdraw it, answer a question, ask for its bill's void."""

import datetime as dt
from collections.abc import Callable
from typing import Annotated
from uuid import UUID

from ninja import Router, Status
from pydantic import StringConstraints

from erpcontrol.api import idempotency, scope
from erpcontrol.api.fields import CaseId, TokenRequest, said
from erpcontrol.api.idempotency import Done
from erpcontrol.api.problems import WRITING, or_problems
from erpcontrol.api.replies import ProposalOut, shown
from ledger import access
from ledger.command import void_key
from ledger.models import Event
from ledger.refusals import MAX_REASON, Conflict
from ledger.values import Value
from reviews import revisions, voiding, withdrawing
from reviews.invoice import Name
from reviews.models import Case, Proposal
from reviews.workbench import discussing

router = Router(tags=["Cases"])

Words = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_REASON)
]


class Withdrawal(Value):
    digest: str = said("Of the revision that you read.", "9f2c" * 16, pattern="^[0-9a-f]{64}$")
    reason: Words = said("It goes into the audit trail.", "The supplier cancelled the invoice.")


class Answer(Value):
    text: Words = said("Shown to the reviewer as a claim.", "The letter of 12 August announces it.")


class Void(Value):
    reason: Words = said("Shown to the reviewer as a claim.", "It was billed to the wrong order.")
    erp_id: Name | None = said("Which bill, if the ERP holds more than one.", default=None)


@router.post(
    "/{case}/withdraw",
    response=or_problems({200: ProposalOut}, 404, *WRITING),
    operation_id="withdraw",
    summary="Withdraw a case",
)
def withdraw(
    request: TokenRequest, case: CaseId, body: Withdrawal, key: idempotency.Key = None
) -> ProposalOut:
    """Takes back a case that has not been sent to the ERP. A bill that was written needs a void."""
    found = scope.case(request.auth, case, "withdraw a case")
    with scope.attempting(request.auth, "withdraw a case", found.entity_id):
        return _change(
            request,
            found,
            key,
            body,
            lambda: withdrawing.withdraw(request.auth, found, body.digest, body.reason),
            "proposal.withdrawn",
        )


@router.post(
    "/{case}/answer",
    response=or_problems({200: ProposalOut}, 404, *WRITING),
    operation_id="answer",
    summary="Answer a reviewer's question",
)
def answer(
    request: TokenRequest, case: CaseId, body: Answer, key: idempotency.Key = None
) -> ProposalOut:
    """Answers the case's `question` and hands it back. Words change no command and approve none."""
    found = scope.case(request.auth, case, "answer a question")
    with scope.attempting(request.auth, "answer a question", found.entity_id):
        return _change(
            request,
            found,
            key,
            body,
            lambda: discussing.answer(request.auth, found, body.text),
            "case.answered",
        )


@router.post(
    "/{case}/void",
    response=or_problems({201: ProposalOut, 200: ProposalOut}, 404, *WRITING),
    operation_id="propose_void",
    summary="Propose to void a case's bill",
)
def propose_void(
    request: TokenRequest, case: CaseId, body: Void, key: idempotency.Key = None
) -> Status[ProposalOut]:
    """Opens a case of its own, which a person must approve. The reply is that new case.

    While it is undecided or under way, asking again gives 200 and the same case.
    """
    token, found = request.auth, scope.case(request.auth, case, "propose a void")
    operation = revisions.sent_operation(found) or found.operation
    erp_id = body.erp_id or (operation.erp_id if operation else "")

    def work() -> Done:
        if not (operation and erp_id):
            raise Conflict("No bill is known to have been written for this case.")
        proposed = voiding.propose_void(token, operation, erp_id, body.reason)
        return Done(proposed.proposal.pk, proposed.new)

    def done_since(then: dt.datetime) -> UUID | None:
        voids = Proposal.objects.filter(content=void_key(found.entity_id, erp_id))
        ours = voids.filter(author=access.actor(token), created_at__gte=then)
        return ours.values_list("pk", flat=True).first()

    with scope.attempting(token, "propose a void", found.entity_id):
        done = idempotency.once(request, key, ["void", str(case), body.as_json()], work, done_since)
    return Status(done.status, shown(request, scope.proposal(token, done.record)))


def _change(
    request: TokenRequest,
    case: Case,
    key: str | None,
    body: Value,
    act: Callable[[], None],
    event: str,
) -> ProposalOut:
    """For an action that makes no record of its own, and so is known by its audit event."""

    def work() -> Done:
        act()
        return Done(case.latest().pk, new=False)

    def done_since(then: dt.datetime) -> UUID | None:
        events = Event.objects.filter(case_id=case.pk, name=event, at__gte=then)
        return (
            case.latest().pk if events.filter(actor=access.actor(request.auth)).exists() else None
        )

    done = idempotency.once(request, key, [event, str(case.pk), body.as_json()], work, done_since)
    return shown(request, scope.proposal(request.auth, done.record))
