"""The signals. Each query follows an index to open rows or to recent exceptions, so that neither
history nor a busy week costs anything."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Case, Count, Min, Q, QuerySet, Value, When
from django.db.models.functions import Coalesce, TruncDate

from ledger.models import Breach, Entity, Event, Operation
from ledger.signals import written
from ledger.states import State

DUPLICATE_CAUSES = ("duplicate", "look_alike")
CONFLICT = "proposal.conflicted"
BREACH = "breach.raised"
REFUSED = "token.refused"

# Each band's label, and the seconds at which it starts.
AGES = {"< 5 min": 0, "< 1 h": 300, "< 4 h": 3600, "< 1 d": 14_400, "1 d +": 86_400}

# Term for term the condition of a partial index, or SQLite would not use it.
_INVALIDATED = Q(state=State.BLOCKED.value) | Q(state=State.CANCELLED.value, cause="revised")


@dataclass(frozen=True)
class Span:
    """How long an operation has been unknown, or was. Of several, the longest."""

    entity: str
    seconds: float
    count: int = 1


@dataclass(frozen=True)
class Tally:
    entity: str
    day: dt.date  # in UTC
    kind: str
    count: int


@dataclass(frozen=True)
class Signals:
    # As things stand:
    unknown: tuple[Span, ...]  # one for each entity and band of AGES
    open_breaches: tuple[Tally, ...]  # all under today
    # Within the window:
    reconciled: tuple[Span, ...]
    invalidated: tuple[Tally, ...]
    duplicates: tuple[Tally, ...]
    linked: tuple[Tally, ...]
    unlinked: tuple[Tally, ...]
    breaches: tuple[Tally, ...]
    refused: tuple[Tally, ...] = ()


def measure(entities: Sequence[Entity], since: dt.datetime, now: dt.datetime) -> Signals:
    codes = [entity.code for entity in entities]
    operations = Operation.objects.filter(entity__in=codes)
    lost = operations.filter(_INVALIDATED, changed_at__gte=since)
    invalidated = _tally(lost, "entity", "changed_at", "cause")
    recent = Event.objects.filter(chain__in=codes, at__gte=since)
    events = _tally(recent.filter(name__in=[CONFLICT, BREACH, REFUSED]), "chain", "at", "name")
    confirmed = [Tally(*row) for row in written.since(codes, since)]
    return Signals(
        unknown=_unknown(operations, now),
        open_breaches=_open_breaches(codes, now),
        reconciled=_reconciled(operations, since),
        invalidated=invalidated,
        duplicates=_only(invalidated, *DUPLICATE_CAUSES) + _only(events, CONFLICT),
        linked=_only(confirmed, written.LINKED),
        unlinked=_only(confirmed, written.UNLINKED),
        breaches=_only(events, BREACH),
        refused=_only(events, REFUSED),
    )


def total(counted: Sequence[Tally | Span]) -> int:
    return sum(each.count for each in counted)


def _unknown(operations: QuerySet[Operation], now: dt.datetime) -> tuple[Span, ...]:
    bands = [
        When(began__lte=now - dt.timedelta(seconds=start), then=Value(start))
        for start in sorted(AGES.values(), reverse=True)[:-1]
    ]
    rows = operations.filter(state=State.UNKNOWN).alias(began=Coalesce("doubted_at", "changed_at"))
    groups = rows.values_list("entity", Case(*bands)).annotate(
        oldest=Min(Coalesce("doubted_at", "changed_at")), count=Count("*")
    )
    return tuple(Span(code, max((now - at).total_seconds(), 0), n) for code, _, at, n in groups)


def _open_breaches(codes: Sequence[str], now: dt.datetime) -> tuple[Tally, ...]:
    rows = Breach.objects.filter(entity__in=codes, closed_at=None)
    groups = rows.values_list("entity", "kind").annotate(count=Count("*"))
    return tuple(Tally(code, now.date(), kind, count) for code, kind, count in groups)


def _reconciled(operations: QuerySet[Operation], since: dt.datetime) -> tuple[Span, ...]:
    # A resend leaves unknown too, with the doubt not yet ended.
    ended = operations.filter(reconciled_at__gte=since).exclude(state=State.DISPATCHING)
    rows = ended.values_list("entity", "doubted_at", "reconciled_at")
    return tuple(Span(code, (to - at).total_seconds()) for code, at, to in rows if at and to)


def _tally(rows: QuerySet[Any], entity: str, at: str, kind: str) -> tuple[Tally, ...]:
    groups = rows.values_list(entity, TruncDate(at, tzinfo=dt.UTC), kind)
    return tuple(Tally(*row) for row in groups.annotate(count=Count("*")))


def _only(tallies: Sequence[Tally], *kinds: str) -> tuple[Tally, ...]:
    return tuple(tally for tally in tallies if tally.kind in kinds)
