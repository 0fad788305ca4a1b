"""Proposing to void a bill."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods

from ledger import access
from ledger.models import Operation
from ledger.pages import PageRequest
from ledger.refusals import Refusal
from reviews import voiding


@require_http_methods(["GET", "POST"])
def void(request: PageRequest, operation_id: UUID) -> HttpResponse:
    visible = Operation.objects.filter(entity__in=access.entities(request.user, *voiding.PROPOSERS))
    operation = get_object_or_404(visible, pk=operation_id)
    erp_id, reason = request.GET.get("bill", operation.erp_id), request.POST.get("reason", "")
    context = {"operation": operation, "erp_id": erp_id, "reason": reason}
    if request.method == "GET":
        return render(request, "reviews/void.html", context)
    try:
        result = voiding.propose_void(request.user, operation, erp_id, reason)
    except Refusal as refusal:
        return render(
            request, "reviews/void.html", context | {"error": refusal}, status=refusal.status
        )
    if not result.new:
        messages.info(request, f"A void of this bill was already proposed. You wrote: {reason}")
    return redirect(result.proposal.case)
