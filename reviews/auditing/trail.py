"""Reading the trail: whose it is, a page of it, or all of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from ledger import access, audit
from ledger.audit.words import event_words
from ledger.models import Entity, Event, Role
from ledger.pages import PAGE_SIZE
from ledger.refusals import Forbidden
from reviews.models import Case

EXPORT_BATCH = 900  # within the 999 variables that Django allows a query on SQLite

Events = QuerySet[Event] | list[QuerySet[Event]]  # a list stands for the events of all its parts

COLUMNS = (
    *("Time (UTC)", "Entity", "Number", "Event", "Actor", "What happened"),
    *("Invoice", "Vendor", "Vendor name", "Case", "Operation", "Digest", "Signature"),
)


@dataclass(frozen=True)
class Entry:
    event: Event
    case: Case | None


@dataclass(frozen=True)
class Page:
    """`newer` and `older` are the events from which the next pages start, if there are any."""

    entries: list[Entry]
    newer: int | None
    older: int | None


def chains(user: User) -> list[str]:
    """The installation's chain names every entity's people, so it takes auditing them all."""
    codes = list(access.entities(user, Role.AUDITOR).values_list("code", flat=True))
    if not codes:
        raise Forbidden("The audit trail is for the auditor role.")
    return [*codes, audit.INSTALLATION] if len(codes) == Entity.objects.count() else codes


def page(events: Events, before: int | None = None, after: int | None = None) -> Page:
    """Newest first. It starts from an event and counts nothing, so depth costs no more."""
    if after:
        found = _next(events, after, PAGE_SIZE + 1, older=False)
        shown, newer, older = found[:PAGE_SIZE][::-1], len(found) > PAGE_SIZE, True
    else:
        found = _next(events, before, PAGE_SIZE + 1)
        shown, newer, older = found[:PAGE_SIZE], bool(before), len(found) > PAGE_SIZE
    return Page(
        _with_cases(shown),
        newer=shown[0].pk if shown and newer else None,
        older=shown[-1].pk if shown and older else None,
    )


def rows(events: Events) -> Iterator[Sequence[object]]:
    """In batches, so that a slow download holds no cursor open."""
    before = None
    while batch := _next(events, before, EXPORT_BATCH):
        yield from map(_row, _with_cases(batch))
        before = batch[-1].pk


def _next(events: Events, start: int | None, limit: int, older: bool = True) -> list[Event]:
    """By time, so that one index serves both the order and a filter on days."""
    order, beyond = ("-at", "-pk") if older else ("at", "pk"), _beyond(start, older)
    strands = events if isinstance(events, list) else [events]
    found = {event for each in strands for event in each.filter(beyond).order_by(*order)[:limit]}
    return sorted(found, key=lambda event: (event.at, event.pk), reverse=older)[:limit]


def _beyond(start: int | None, older: bool) -> Q:
    if not start:
        return Q()
    side, times = "lt" if older else "gt", Event.objects.values_list("at", flat=True)
    if (at := times.filter(pk=start).first()) is None:
        return Q((f"pk__{side}", start))
    return Q((f"at__{side}e", at)) & (~Q(at=at) | Q((f"pk__{side}", start)))


def _with_cases(events: list[Event]) -> list[Entry]:
    ids = {event.case_id for event in events if event.case_id}
    cases = Case.objects.only("kind", "invoice", "vendor", "vendor_name").in_bulk(ids)
    return [Entry(event, cases.get(event.case_id)) for event in events]


def _row(entry: Entry) -> Sequence[object]:
    event, case = entry.event, entry.case
    return (
        *(event.at, event.chain, event.number, event.name, event.actor, event_words(event)),
        *((case.invoice, case.vendor, case.vendor_name) if case else ("", "", "")),
        *(event.case_id, event.data.get("operation"), event.data.get("digest"), event.signature),
    )
