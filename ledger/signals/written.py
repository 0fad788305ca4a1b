"""How many operations were written lately, and whether the audit trail backs each.

Every other signal counts exceptions; this one would visit a week of ordinary work. So a worker
keeps a count for each hour, and a reader counts for itself only the time that those leave out.
No write ever touches a count.
"""

import datetime as dt
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from django.db.models import Case, Count, Exists, OuterRef, Q, QuerySet, Value, When
from django.db.models.fields.json import KT
from django.db.models.functions import TruncDate

from ledger import clock
from ledger.models import Approval, CountedHour, Entity, Event, Operation
from ledger.states import WRITTEN
from ledger.writing import slots

LINKED, UNLINKED = "linked", "unlinked"

HOUR = dt.timedelta(hours=1)
KEPT = dt.timedelta(days=7)  # the longest window that is shown
# A change is dated before it commits. One that takes longer than this shows at the next recount.
COMMITTED = dt.timedelta(seconds=10)
RECOUNTS = 3  # hours in a round: at four rounds a minute, the whole week in 14 minutes
LEASE = dt.timedelta(minutes=5)


def since(codes: Collection[str], start: dt.datetime) -> Iterator[tuple[str, dt.date, str, int]]:
    """Entity, day in UTC, link and count."""
    days: dict[tuple[dt.date, str], dict[str, int]] = defaultdict(lambda: defaultdict(int))
    left_out, reached = Q(), start
    hours = CountedHour.objects.filter(start__gte=start).order_by("start")
    for begins, ends, counts in hours.values_list("start", "counted_to", "counts"):
        if reached < begins:
            left_out |= Q(changed_at__gte=reached, changed_at__lt=begins)
        reached = ends
        for link, by_entity in counts.items():
            its_day = days[begins.date(), link]
            for code, count in by_entity.items():
                its_day[code] += count
    for code, day, link, count in _counted(codes, left_out | Q(changed_at__gte=reached)):
        days[day, link][code] += count
    for (day, link), by_entity in days.items():
        yield from ((code, day, link, by_entity[code]) for code in codes if by_entity[code])


def count() -> None:
    """Counts on to the present, then a few hours afresh: bills get voided, and rows can be lost."""
    with slots.alone("count", LEASE) as ours:
        if ours:
            _count_round(list(Entity.objects.values_list("code", flat=True)), clock.now())


def _count_round(codes: list[str], now: dt.datetime) -> None:
    until = now - COMMITTED
    last = until.replace(minute=0, second=0, microsecond=0)
    starts = [last - back * HOUR for back in range(KEPT // HOUR)]
    CountedHour.objects.filter(start__lt=starts[-1]).delete()
    kept = {hour.start: hour for hour in CountedHour.objects.all()}
    for stale in sorted(kept.values(), key=lambda hour: hour.checked_at)[:RECOUNTS]:
        del kept[stale.start]
    for start in starts:
        hour = kept.get(start) or CountedHour(start, counted_to=start, checked_at=now, counts={})
        if hour.counted_to < (end := min(start + HOUR, until)):
            _count_on(hour, end, codes)


def _count_on(hour: CountedHour, end: dt.datetime, codes: list[str]) -> None:
    """The counts are stored together with how far they go, so even two rounds count none twice."""
    for code, _, link, more in _counted(
        codes, Q(changed_at__gte=hour.counted_to, changed_at__lt=end)
    ):
        by_entity = hour.counts.setdefault(link, {})
        by_entity[code] = by_entity.get(code, 0) + more
    hour.counted_to = end
    hour.save()


def _counted(codes: Collection[str], when: Q) -> QuerySet[Any]:
    """Linked: an approval of its digest is stored, and its case's trail records this outcome."""
    approval = Approval.objects.filter(digest=OuterRef("digest"))
    event = Event.objects.alias(digest=KT("data__digest"), state=KT("data__state")).filter(
        case_id=OuterRef("case_id"), digest=OuterRef("digest"), state=OuterRef("state")
    )
    rows = Operation.objects.filter(when, entity__in=codes, state__in=WRITTEN).annotate(
        day=TruncDate("changed_at", tzinfo=dt.UTC),
        link=Case(When(Exists(approval) & Exists(event), Value(LINKED)), default=Value(UNLINKED)),
    )
    return rows.values_list("entity", "day", "link").annotate(count=Count("*"))
