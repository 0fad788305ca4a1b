"""Is the trail whole, and does the ledger still say what the trail says?"""

from collections.abc import Iterator, Mapping

from django.db.models import Exists, OuterRef, Subquery
from django.db.models.fields.json import KT

from ledger import signing, triggers
from ledger.models import Approval, Event, Operation
from ledger.values import digest


def breaks(heads: Mapping[str, tuple[int, str]]) -> Iterator[str]:
    """Each break, in words. Streams, so the first comes without reading the rest."""
    yield from _chains()
    yield from _tails(heads)
    yield from _approvals()
    yield from _operations()
    for trigger in triggers.missing():
        yield f"The database trigger {trigger} is missing or changed."


def _chains() -> Iterator[str]:
    last: Event | None = None
    for event in Event.objects.order_by("chain", "number").iterator():
        same_chain = last is not None and last.chain == event.chain
        number, previous = (last.number, last.signature) if last and same_chain else (0, "")
        if event.number != number + 1:
            yield f"{event.chain} event {number + 1} is missing."
        elif not event.signature.startswith(signing.key_id()):
            yield f"{event} was not signed with this installation's key."
        elif not signing.verifies("event", event.signed(previous), event.signature):
            yield f"{event} was changed."
        last = event


def _tails(heads: Mapping[str, tuple[int, str]]) -> Iterator[str]:
    for chain, (number, signature) in heads.items():
        if not Event.objects.filter(chain=chain, number=number, signature=signature).exists():
            yield f"{chain} no longer has the exported head, event {number}: its tail was cut."


def _approvals() -> Iterator[str]:
    for approval in Approval.objects.order_by("pk").iterator():
        if not signing.verifies("approval", approval.signed(), approval.signature):
            yield f"The {approval} in {approval.entity_id} has a wrong signature."


def _operations() -> Iterator[str]:
    events = Event.objects.annotate(digest=KT("data__digest"), state=KT("data__state")).filter(
        case_id=OuterRef("case_id"), digest=OuterRef("digest"), state__isnull=False
    )
    operations = Operation.objects.annotate(
        recorded=Subquery(events.order_by("-number").values("state")[:1]),
        approved=Exists(Approval.objects.filter(digest=OuterRef("digest"))),
    )
    for operation in operations.order_by("created_at").iterator():
        if digest(operation.stored_command) != operation.digest:
            yield f"The command of {operation} was changed."
        elif not operation.approved:
            yield f"No approval stands behind {operation}."
        elif operation.recorded != operation.state:
            said = operation.recorded or "nothing of it"
            yield f"The ledger has {operation} as {operation.state}; the trail says {said}."
