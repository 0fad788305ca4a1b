"""Is each stored proposal still the one that the trail recorded?"""

from collections.abc import Iterator

from django.db.models import OuterRef, Subquery
from django.db.models.fields.json import KT

from ledger.models import Event
from ledger.values import digest
from reviews.models import Proposal


def changed_proposals() -> Iterator[str]:
    made = Event.objects.annotate(digest=KT("data__digest"), evidence=KT("data__evidence")).filter(
        case_id=OuterRef("case"), name="proposal.made", digest=OuterRef("digest")
    )
    proposals = Proposal.objects.annotate(recorded=Subquery(made.values("evidence")[:1]))
    for proposal in proposals.order_by("created_at").iterator(chunk_size=100):
        if digest(proposal.stored_command) != proposal.digest or proposal.recorded is None:
            yield f"The command of {proposal} is not the one in the trail."
        elif digest(proposal.evidence) != proposal.recorded:
            yield f"The evidence of {proposal} was changed."
