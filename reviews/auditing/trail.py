"""Reading the trail: whose it is, a page of it, or all of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db.models import QuerySet

from ledger import access, audit
from ledger.audit.words import event_words
from ledger.models import Entity, Event, Role
from ledger.pages import PAGE_SIZE
from ledger.refusals import Forbidden
from reviews.models import Case

EXPORT_BATCH = 900  # within the 999 variables that Django allows a query on SQLite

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


def page(events: QuerySet[Event], before: int | None = None, after: int | None = None) -> Page:
    """Newest first. It starts from an event and counts nothing, so depth costs no more."""
    if after:
        found = list(events.filter(pk__gt=after).order_by("pk")[: PAGE_SIZE + 1])
        shown, newer, older = found[:PAGE_SIZE][::-1], len(found) > PAGE_SIZE, True
    else:
        found = _older(events, before, PAGE_SIZE + 1)
        shown, newer, older = found[:PAGE_SIZE], bool(before), len(found) > PAGE_SIZE
    return Page(
        _with_cases(shown),
        newer=shown[0].pk if shown and newer else None,
        older=shown[-1].pk if shown and older else None,
    )


def rows(events: QuerySet[Event]) -> Iterator[Sequence[object]]:
    """In batches, so that a slow download holds no cursor open."""
    before = None
    while batch := _older(events, before, EXPORT_BATCH):
        yield from map(_row, _with_cases(batch))
        before = batch[-1].pk


def _older(events: QuerySet[Event], before: int | None, limit: int) -> list[Event]:
    return list((events.filter(pk__lt=before) if before else events).order_by("-pk")[:limit])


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
