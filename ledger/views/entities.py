from django.db.models import Prefetch
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from ledger import access
from ledger.authority import modes
from ledger.models import Entity, Grant, Mode, Role
from ledger.pages import PageRequest
from ledger.refusals import Refusal


@require_GET
def entities(request: PageRequest) -> HttpResponse:
    """Each entity's mode and policy. Its admins and auditors also see its address and people."""
    people = Prefetch("grants", Grant.objects.select_related("user").order_by("role"), "people")
    visible = access.entities(request.user, *Role).select_related("destination")
    controls = list(access.entities(request.user, *modes.STOPPERS))
    context = {
        "entities": [
            (entity, _not_resumable(entity)) for entity in visible.prefetch_related(people)
        ],
        "oversees": list(access.entities(request.user, Role.ADMIN, Role.AUDITOR)),
        "controls": controls,
        "stoppable": [entity for entity in controls if entity.mode == Mode.LIVE],
        "here": request.path,
    }
    return render(request, "ledger/entities.html", context)


def _not_resumable(entity: Entity) -> Refusal | None:
    try:
        modes.check_resumable(entity)
    except Refusal as refusal:
        return refusal
    return None
