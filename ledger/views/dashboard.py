"""Every operation whose outcome is not established, doubt first and oldest first."""

from uuid import UUID

from django.contrib import messages
from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_POST

from ledger import access, clock
from ledger.models import Entity, Operation, Role
from ledger.operations import NEEDS_OWNER
from ledger.pages import PageRequest, chosen, page_of, scope, since
from ledger.refusals import Refusal
from ledger.resolving import doubt
from ledger.states import UNRESOLVED
from ledger.values import Json


@require_GET
def dashboard(request: PageRequest) -> HttpResponse:
    entities = scope(request, *access.READS_OPERATIONS)
    unresolved = _operations(chosen(request, entities)).filter(state__in=UNRESOLVED)
    rows = unresolved.annotate(in_doubt=Q(state__in=NEEDS_OWNER))
    page = page_of(request, rows.order_by("-in_doubt", "created_at", "pk"))
    return render(request, "ledger/dashboard.html", _context(request, entities=entities, page=page))


@require_GET
def changes(request: PageRequest) -> HttpResponse:
    """Redraws the listed rows where they stand, and counts new ones: no row moves by itself."""
    operations = _operations(chosen(request, scope(request, *access.READS_OPERATIONS)))
    try:
        listed = [UUID(value) for value in request.GET.getlist("row")]
    except ValueError:
        listed = []
    moved = operations.filter(state__in=UNRESOLVED, changed_at__gt=since(request) or clock.now())
    context = _context(
        request, rows=operations.filter(pk__in=listed), new=moved.exclude(pk__in=listed).count()
    )
    return render(request, "ledger/changes.html", context)


@require_POST
def look_again(request: PageRequest, operation_id: UUID) -> HttpResponse:
    visible = _operations(scope(request, *access.READS_OPERATIONS))
    operation = get_object_or_404(visible, pk=operation_id)
    try:
        doubt.look_again(request.user, operation)
    except Refusal as refusal:
        messages.error(request, str(refusal))
    else:
        messages.info(request, f"Looking for {operation.invoice} in the ERP. Nothing is sent.")
    return redirect("operations")


def _operations(entities: list[Entity]) -> QuerySet[Operation]:
    operations = Operation.objects.filter(entity__in=entities)
    return operations.select_related("owner").defer("stored_command")


def _context(request: PageRequest, **more: object) -> Json:
    operates = access.entities(request.user, Role.OPERATOR).values_list("pk", flat=True)
    return {"now": clock.now(), "operates": set(operates), **more}
