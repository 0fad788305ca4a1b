"""Reminding people of an approval that will expire before it has been used."""

import datetime as dt
from collections.abc import Iterator, Sequence, Set

from django.db.models import Exists, OuterRef, QuerySet

from ledger import access, clock
from ledger.models import Approval, Entity, Operation, Role
from ledger.signals import notices
from ledger.states import State
from reviews.models import Case, Status

LONGEST_WARNING = dt.timedelta(hours=24)


def expiring(approval: Approval, now: dt.datetime) -> bool:
    """In the last third of its life, and its last day; or past it."""
    life = approval.expires_at - approval.approved_at
    return now >= approval.expires_at - min(life / 3, LONGEST_WARNING)


def remind() -> None:
    now = clock.now()
    if expiring_soon := [each for each in _unused(now) if expiring(each, now)]:
        notices.tell_each(_reminders(expiring_soon))


def _unused(now: dt.datetime) -> QuerySet[Approval]:
    """Found from the work that waits: nearly every other approval has been used."""
    entities = list(Entity.objects.values_list("code", flat=True))  # each index starts with it
    undecided = Case.objects.filter(entity__in=entities, status=Status.OPEN)
    unsent = Operation.objects.filter(entity__in=entities, state__in=[State.READY, State.DRAFTED])
    renewed = Approval.objects.filter(
        digest=OuterRef("digest"), approver=OuterRef("approver"), pk__gt=OuterRef("pk")
    )
    return Approval.objects.filter(
        ~Exists(renewed),
        digest__in=undecided.values("digest").union(unsent.values("digest"), all=True),
        expires_at__range=(now, now + LONGEST_WARNING),
    )


def _reminders(approvals: Sequence[Approval]) -> Iterator[notices.Telling]:
    """To the approver and the case's owner. With no owner, to all who could approve it too."""
    entities = Entity.objects.in_bulk({approval.entity_id for approval in approvals})
    reviewers = {code: {u.pk for u in access.holders(code, Role.REVIEWER)} for code in entities}
    for start in range(0, len(approvals), notices.BATCH):
        batch = approvals[start : start + notices.BATCH]
        found = Case.objects.filter(digest__in=[approval.digest for approval in batch])
        cases = {case.digest: case for case in found.only("digest", "owner")}
        for approval in batch:
            if case := cases.get(approval.digest):
                entity = entities[approval.entity_id]
                yield from _about(approval, case, entity, reviewers[entity.code])


def _about(
    approval: Approval, case: Case, entity: Entity, reviewers: Set[int]
) -> Iterator[notices.Telling]:
    when = f"{approval.expires_at.astimezone(entity.zone):%Y-%m-%d %H:%M %Z}"
    subject, path = f"An unused approval expires on {when}", case.get_absolute_url()
    for user in reviewers:
        if case.owner_id is None or user in (approval.approver_id, case.owner_id):
            yield notices.Telling(user, entity.code, subject, path, f"expiry {approval.pk} {user}")
