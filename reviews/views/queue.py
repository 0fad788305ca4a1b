"""The review queue."""

from dataclasses import dataclass

from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from ledger import access, clock
from ledger.pages import PageRequest, chosen, page_of, scope, since
from ledger.states import NOT_WRITTEN
from reviews.models import Case, Status


@dataclass(frozen=True)
class Tab:
    label: str
    cases: Q
    order: str
    when_empty: str


_OPEN, _NOT_WRITTEN = Q(status=Status.OPEN), Q(operation__state__in=NOT_WRITTEN)

TABS = {
    "review": Tab(
        "To review",
        _OPEN & ~Q(verdict="hold"),
        "created_at",
        "All done. Nothing is waiting for a decision.",
    ),
    "hold": Tab("On hold", _OPEN & Q(verdict="hold"), "created_at", "Nothing is on hold."),
    "returned": Tab(
        "Not written", _NOT_WRITTEN, "created_at", "No approved case has come back unwritten."
    ),
    "approved": Tab(
        "Approved",
        Q(status=Status.APPROVED) & ~_NOT_WRITTEN,
        "-created_at",
        "Nothing has been approved yet.",
    ),
    "rejected": Tab(
        "Rejected", Q(status=Status.REJECTED), "-created_at", "Nothing has been rejected."
    ),
}


@require_GET
def queue(request: PageRequest) -> HttpResponse:
    entities = scope(request, *access.READS_CASES)
    cases = Case.objects.filter(entity__in=chosen(request, entities))
    name = request.GET.get("tab", "")
    name = name if name in TABS else "review"
    shown = cases.filter(TABS[name].cases)
    if request.htmx and (loaded := since(request)):  # rows never move under the pointer
        new = shown.filter(created_at__gt=loaded).count()
        return render(request, "parts/news.html", {"new": new})
    counts = cases.aggregate(**{key: Count("pk", filter=tab.cases) for key, tab in TABS.items()})
    rows = shown.select_related("operation").defer("operation__stored_command")
    context = {
        "entities": entities,
        "tabs": [(key, tab.label, counts[key]) for key, tab in TABS.items()],
        "tab_name": name,
        "tab": TABS[name],
        "any_cases": any(counts.values()),
        "page": page_of(request, rows.order_by(TABS[name].order, "pk")),
        "now": clock.now(),
    }
    return render(request, "reviews/queue.html", context)
