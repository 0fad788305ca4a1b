"""Choosing which of the operations that are due get a worker next, and which go together."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet

from ledger import clock, wake
from ledger.models import Destination, Entity, Operation, Slot
from ledger.states import State
from ledger.writing import slots

PATIENCE = dt.timedelta(seconds=10)  # before a message, or the worker that took it, counts as lost
SMALLEST_BATCH = 4  # fewer would save little, and each would wait for the others
LARGEST_BATCH = 64  # what one claim holds the entity's lock for, and one crash can put in doubt
LOOK_AHEAD = 8  # how far down the line a batch is filled from, in free slots

_SENDS = Q(state=State.READY) | ~Q(wish="")
LANES: Mapping[slots.Lane, Q] = {"send": _SENDS, "look": ~_SENDS}


class _Due(NamedTuple):
    id: UUID
    entity: str
    state: str
    woken_at: dt.datetime | None


def wake_due(destination: str, lane: slots.Lane, least: int = 1) -> None:
    """As many as there are slots for, so that no backlog ever stands in the broker."""
    now = clock.now()
    if (free := slots.free(destination, lane, now).count()) < least:
        return
    line = [_Due(*row) for row in _line(destination, lane, now)[: free * LOOK_AHEAD]]
    unwoken = [due for due in line if not due.woken_at or due.woken_at <= now - PATIENCE]
    room = max(free - (len(line) - len(unwoken)), 0)
    if chosen := _by_entity(unwoken)[:room]:
        woken = mark(Operation.objects.filter(pk__in=[due.id for due in chosen]), woken_at=now)
        for message in _messages([due for due in chosen if due.id in woken]):
            wake.send(*message)


def pass_on(destination: Destination, lane: slots.Lane) -> None:
    """For a worker that has freed slots. It lets a quarter gather, or batches would crumble."""
    wake_due(destination.name, lane, least=max(slots.sizes(destination)[lane] // 4, 1))


def mark(operations: QuerySet[Operation], **changes: object) -> set[UUID]:
    """Changes no state. It skips a row that another is changing: to wait could deadlock."""
    with transaction.atomic(savepoint=False):
        unlocked = operations.select_for_update(no_key=True, skip_locked=True)
        keys = set(unlocked.values_list("pk", flat=True))
        Operation.objects.filter(pk__in=keys).update(**changes)
    return keys


def _line(
    destination: str, lane: slots.Lane, now: dt.datetime
) -> QuerySet[Operation, tuple[UUID, str, str, dt.datetime | None]]:
    in_hand = Slot.objects.filter(lane=lane, held_until__gt=now, operation__isnull=False)
    entities = Entity.objects.filter(destination__name=destination).values_list("code", flat=True)
    due = Operation.objects.filter(LANES[lane], due_at__lte=now, entity__in=list(entities))
    line = due.exclude(pk__in=in_hand.values("operation")).order_by("due_at")
    return line.values_list("pk", "entity", "state", "woken_at")


def _by_entity(line: Sequence[_Due]) -> list[_Due]:
    """Each entity's operations move up to its first, since only they can share a claim."""
    place = {entity: n for n, entity in enumerate(dict.fromkeys(due.entity for due in line))}
    return sorted(line, key=lambda due: place[due.entity])


def _messages(chosen: Sequence[_Due]) -> Iterator[list[UUID]]:
    ready = defaultdict(list)
    for due in chosen:
        if due.state == State.READY:
            ready[due.entity].append(due.id)
        else:
            yield [due.id]
    for ids in ready.values():
        count = len(ids) if len(ids) < SMALLEST_BATCH else -(-len(ids) // LARGEST_BATCH)
        yield from (ids[start::count] for start in range(count))
