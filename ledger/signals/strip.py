"""The health strip, and the route from which it refreshes itself."""

from collections.abc import Sequence
from urllib.parse import urlencode

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from ledger import access, clock
from ledger.models import Entity
from ledger.pages import PageRequest, scope
from ledger.signals.health import Health, health_of
from ledger.values import Json, digest

TEMPLATE = "ledger/signals/health.html"


def context(entities: Sequence[Entity]) -> Json:
    health = health_of(entities, clock.now())
    seen = _gist(health)
    return {
        "health": health,
        # A dead worker or beat stops the sweep too, and saying so twice would hide the cause.
        "dead": [p for p in health.parts[:2] if not p.alive]
        or [p for p in health.parts if not p.alive],
        "unwell": [erp for erp in health.destinations if erp.reach != "answering"],
        "seen": seen,
        "query": urlencode({"seen": seen, "entity": [e.code for e in entities]}, doseq=True),
    }


@require_GET
def refresh(request: PageRequest) -> HttpResponse:
    asked = request.GET.getlist("entity")
    strip = context([e for e in scope(request, *access.READS_OPERATIONS) if e.code in asked])
    if strip["seen"] == request.GET.get("seen"):
        return HttpResponse(status=204)  # or a screen reader would hear the alarm at every poll
    return render(request, TEMPLATE, strip)


def _gist(health: Health) -> str:
    """Changes when, and only when, the strip's words do."""
    parts = [[part.alive, "" if part.alive else str(part.seen_at)] for part in health.parts]
    erps = [
        [erp.name, erp.reach, erp.error, str(erp.tried_at) if erp.reach == "not_known" else ""]
        for erp in health.destinations
    ]
    return digest({"parts": parts, "destinations": erps})[:16]
