"""The six signals. Every query follows an index to open or recent rows, so history costs none."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import (
    BigIntegerField,
    Case,
    Count,
    Exists,
    F,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Value,
    When,
)
from django.db.models.expressions import Combinable
from django.db.models.fields.json import KT
from django.db.models.functions import Coalesce, TruncDate

from ledger.models import Approval, Breach, Entity, Event, Operation
from ledger.states import WRITTEN, State

DUPLICATE_CAUSES = ("duplicate", "look_alike")
CONFLICT = "proposal.conflicted"
BREACH = "breach.raised"


@dataclass(frozen=True)
class Span:
    """How long one operation has been unknown, or was."""

    entity: str
    seconds: float


@dataclass(frozen=True)
class Tally:
    entity: str
    day: dt.date  # in UTC
    kind: str
    count: int


@dataclass(frozen=True)
class Signals:
    # As things stand:
    unknown: tuple[Span, ...]
    open_breaches: tuple[Tally, ...]
    # Within the window:
    reconciled: tuple[Span, ...]
    invalidated: tuple[Tally, ...]
    duplicates: tuple[Tally, ...]
    linked: tuple[Tally, ...]
    unlinked: tuple[Tally, ...]
    breaches: tuple[Tally, ...]


def measure(entities: Sequence[Entity], since: dt.datetime, now: dt.datetime) -> Signals:
    recent = Operation.objects.filter(entity__in=entities, changed_at__gte=since)
    invalidated, written, events = _invalidated(recent), _written(recent), _events(entities, since)
    open_breaches = Breach.objects.filter(entity__in=entities, closed_at=None)
    return Signals(
        unknown=_unknown(entities, now),
        open_breaches=_tally(open_breaches, "entity", "found_at", F("kind")),
        reconciled=_reconciled(recent, since),
        invalidated=invalidated,
        duplicates=_only(invalidated, *DUPLICATE_CAUSES) + _only(events, CONFLICT),
        linked=_only(written, "linked"),
        unlinked=_only(written, "unlinked"),
        breaches=_only(events, BREACH),
    )


def total(tallies: Sequence[Tally]) -> int:
    return sum(tally.count for tally in tallies)


def _unknown(entities: Sequence[Entity], now: dt.datetime) -> tuple[Span, ...]:
    rows = Operation.objects.filter(entity__in=entities, state=State.UNKNOWN)
    began = rows.values_list("entity", Coalesce("doubted_at", "changed_at"))
    return tuple(Span(entity, max((now - at).total_seconds(), 0)) for entity, at in began)


def _reconciled(recent: QuerySet[Operation], since: dt.datetime) -> tuple[Span, ...]:
    # A resend leaves unknown too, with the doubt not yet ended.
    ended = recent.filter(reconciled_at__gte=since).exclude(state=State.DISPATCHING)
    rows = ended.values_list("entity", "doubted_at", "reconciled_at")
    return tuple(Span(code, (to - at).total_seconds()) for code, at, to in rows if at and to)


def _invalidated(recent: QuerySet[Operation]) -> tuple[Tally, ...]:
    lost = Q(state=State.BLOCKED) | Q(state=State.CANCELLED, cause="revised")
    return _tally(recent.filter(lost), "entity", "changed_at", F("cause"))


def _written(recent: QuerySet[Operation]) -> tuple[Tally, ...]:
    """Linked: an approval of its digest is stored, and its case's trail records this outcome."""
    approval = Approval.objects.filter(digest=OuterRef("digest"))
    event = Event.objects.alias(digest=KT("data__digest"), state=KT("data__state")).filter(
        case_id=OuterRef("case_id"), digest=OuterRef("digest"), state=OuterRef("state")
    )
    rows = recent.filter(state__in=WRITTEN)
    link = Case(When(Exists(approval) & Exists(event), Value("linked")), default=Value("unlinked"))
    return _tally(rows, "entity", "changed_at", link)


def _events(entities: Sequence[Entity], since: dt.datetime) -> tuple[Tally, ...]:
    tails = [Q(chain=entity.code, number__gt=_last_before(entity, since)) for entity in entities]
    rows = Event.objects.filter(Q(*tails, _connector=Q.OR), name__in=[CONFLICT, BREACH])
    return _tally(rows, "chain", "at", F("name")) if tails else ()


def _last_before(entity: Entity, since: dt.datetime) -> Coalesce:
    """A chain is in order of time, so this walks back from its head and stops at the window."""
    older = Event.objects.filter(chain=entity.code, at__lt=since).order_by("-number")
    return Coalesce(Subquery(older.values("number")[:1]), 0, output_field=BigIntegerField())


def _tally(rows: QuerySet[Any], entity: str, at: str, kind: Combinable) -> tuple[Tally, ...]:
    groups = rows.annotate(day=TruncDate(at, tzinfo=dt.UTC), sort=kind)
    counted = groups.values_list(entity, "day", "sort").annotate(count=Count("*"))
    return tuple(Tally(*row) for row in counted)


def _only(tallies: Sequence[Tally], *kinds: str) -> tuple[Tally, ...]:
    return tuple(tally for tally in tallies if tally.kind in kinds)
