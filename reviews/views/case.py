"""One case: what is proposed, the evidence, the decision, and what became of it."""

from collections.abc import Callable
from uuid import UUID

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRefresh

from ledger import access, approvals
from ledger.models import Approval, Event, Operation, Role
from ledger.originals import CREDITABLE
from ledger.pages import PageRequest
from ledger.refusals import Refusal
from ledger.states import NOT_WRITTEN, UNRESOLVED
from ledger.values import Json
from reviews import deciding, proposing, revisions, voiding
from reviews.evidence import Evidence
from reviews.models import Case, Proposal, Status
from reviews.views.lines import shown_lines


@require_GET
def show(request: PageRequest, case_id: UUID) -> HttpResponse:
    return _render(request, case_id)


@require_GET
def progress(request: PageRequest, case_id: UUID) -> HttpResponse:
    """The live part of the page. It holds no digest and no form."""
    case = _case(request, case_id)
    if case.operation is None or case.operation.state in NOT_WRITTEN:
        return HttpResponseClientRefresh()  # there is something to decide again
    context = _progress(case)
    if request.GET.get("seen") == context["seen"]:
        return HttpResponse(status=204)
    return render(request, "reviews/progress.html", context)


@require_POST
def approve(request: PageRequest, case_id: UUID) -> HttpResponse:
    return _decide(request, case_id, deciding.approve)


@require_POST
def reject(request: PageRequest, case_id: UUID) -> HttpResponse:
    return _decide(request, case_id, deciding.reject)


@require_POST
def check_again(request: PageRequest, case_id: UUID) -> HttpResponse:
    case = _case(request, case_id)
    try:
        result = proposing.check_again(request.user, case, request.POST.get("digest", ""))
    except Refusal as refusal:
        return _render(request, case_id, refusal)
    if not result.new:
        return _render(request, case_id, notice="Read the ERP again: nothing has changed.")
    messages.info(request, f"Read the ERP again. This is revision {result.proposal.revision}.")
    return redirect(case)


def _decide(
    request: PageRequest, case_id: UUID, decide: Callable[[User, Case, str, str], None]
) -> HttpResponse:
    case = _case(request, case_id)
    try:  # the digest that the person saw; it is checked, with their grant, under the lock
        decide(request.user, case, request.POST.get("digest", ""), request.POST.get("reason", ""))
    except Refusal as refusal:
        return _render(request, case_id, refusal)
    return redirect(case)


def _case(request: PageRequest, case_id: UUID) -> Case:
    cases = Case.objects.visible_to(request.user).select_related("entity__destination", "operation")
    return get_object_or_404(cases, pk=case_id)


def _render(
    request: PageRequest, case_id: UUID, refusal: Refusal | None = None, notice: str = ""
) -> HttpResponse:
    """Always the whole case from fresh rows: a digest never arrives without its command."""
    case = _case(request, case_id)
    proposal = case.latest()
    original = proposal.command.original
    context = {
        **_progress(case),
        **_actions(request.user, case, proposal),
        "proposal": proposal,
        "bill": proposal.command.bill,
        "lines": shown_lines(proposal),
        "evidence": [Evidence.model_validate(evidence) for evidence in proposal.evidence],
        "approval": Approval.objects.filter(digest=proposal.digest).order_by("pk").last(),
        "original": original and Operation.objects.get(pk=original.operation),
        "undone_by": Operation.objects.filter(original__case_id=case.id).order_by("created_at"),
        "error": refusal,
        "notice": notice,
        "reason": request.POST.get("reason", ""),
    }
    return render(request, "reviews/case.html", context, status=refusal.status if refusal else 200)


def _progress(case: Case) -> Json:
    operation = case.operation
    return {
        "case": case,
        "operation": operation,
        "live": operation is not None and operation.state in UNRESOLVED,
        "seen": operation and f"{operation.state} {operation.looked_at} {len(operation.detail)}",
        "events": Event.objects.filter(chain=case.entity_id, case_id=case.id).order_by("number"),
    }


def _actions(user: User, case: Case, proposal: Proposal) -> Json:
    sent = revisions.sent_operation(case)
    revisable, undoable = sent is None, sent and sent.state in CREDITABLE and case.kind != "void"
    roles = access.roles(user, case.entity_id)
    decides = case.status == Status.OPEN and Role.REVIEWER in roles
    return {
        "roles": roles,
        "investigates": roles & set(access.READS_OPERATIONS),
        "sent": sent,
        "may_void": undoable and roles & set(voiding.PROPOSERS),
        "may_credit": undoable and case.kind == "invoice" and Role.CLERK in roles,
        "decides": decides,
        "not_approvable": decides and _why_not(user, case, proposal),
        "may_check": revisable and roles & set(proposing.CHECKERS),
        "may_revise": revisable and case.kind != "void" and Role.CLERK in roles,
    }


def _why_not(user: User, case: Case, proposal: Proposal) -> str:
    try:
        approvals.check_approvable(case.entity, user, proposal.command)
    except Refusal as refusal:
        return str(refusal)
    return ""
