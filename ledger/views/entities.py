from django.db.models import Prefetch
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from ledger import access
from ledger.models import Grant, Role
from ledger.pages import PageRequest


@require_GET
def entities(request: PageRequest) -> HttpResponse:
    """Each entity's mode and policy. Its admins and auditors also see its address and people."""
    people = Prefetch("grants", Grant.objects.select_related("user").order_by("role"), "people")
    visible = access.entities(request.user, *Role).select_related("destination")
    context = {
        "entities": visible.prefetch_related(people),
        "oversees": list(access.entities(request.user, Role.ADMIN, Role.AUDITOR)),
    }
    return render(request, "ledger/entities.html", context)
