"""Finding what a token names. An attempt to reach past its entities goes into the audit trail."""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django.http import Http404

from ledger import access
from ledger.models import Token
from ledger.refusals import Forbidden
from reviews import overreach
from reviews.models import Arrival, Case, Proposal


@contextmanager
def attempting(token: Token, attempted: str, entity: str) -> Iterator[None]:
    """Outside the action's transaction, which a refusal rolls back."""
    try:
        yield
    except Forbidden:
        overreach.record(token, attempted, entity)
        raise


def case(token: Token, case_id: UUID, attempted: str) -> Case:
    if found := Case.objects.visible_to(token).filter(pk=case_id).first():
        return found
    if hidden := Case.objects.filter(pk=case_id).first():
        overreach.record(token, attempted, hidden.entity_id, hidden)
    raise Http404


def proposal(token: Token, proposal_id: UUID) -> Proposal:
    named = Proposal.objects.select_related("case").filter(pk=proposal_id)
    if found := named.filter(case__entity__in=access.entities(token, *access.READS_CASES)).first():
        return found
    if hidden := named.first():
        overreach.record(token, "read a proposal", hidden.case.entity_id, hidden.case)
    raise Http404


def arrival(token: Token, document_id: UUID) -> Arrival:
    if found := Arrival.objects.visible_to(token).filter(pk=document_id).first():
        return found
    if hidden := Arrival.objects.filter(pk=document_id).first():
        overreach.record(token, "read a document", hidden.entity_id)
    raise Http404
