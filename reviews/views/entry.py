"""The proposal form: blank, from a document, or correcting a case."""

from dataclasses import dataclass
from uuid import UUID

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods

from ledger.models import Entity, Role
from ledger.pages import PageRequest, scope
from ledger.refusals import Refusal
from ledger.values import Json
from reviews import proposing, revisions
from reviews.intake import boxes, checking, documents, prefill
from reviews.intake.lookup import look_up
from reviews.intake.sheet import Part, Sheet
from reviews.intake.suggesting import suggest
from reviews.invoice import MAX_LINES, Invoice
from reviews.models import Case, Document, Proposal

form_page = require_http_methods(["GET", "POST"])


@dataclass(frozen=True)
class Start:
    """What the form began from. The address decides it, never the form's own fields."""

    entity: Entity
    sheet: Sheet
    document: Document | None = None
    revised: Proposal | None = None
    credited: Proposal | None = None

    @property
    def fixed(self) -> Json:
        fixed: Json = {"entity": self.entity.code}
        if self.revised:
            kept = {name: self.revised.invoice.get(name) for name in ("after", "credits")}
            fixed |= kept | {"revises": self.revised.digest}
        if self.credited:
            fixed |= {"credits": self.credited.id, "kind": "credit_note"}
        return fixed


@form_page
def blank(request: PageRequest) -> HttpResponse:
    for entity in scope(request, Role.CLERK):
        if entity.code == request.GET.get("entity"):
            return _form(request, Start(entity, prefill.blank()))
    raise Http404


@form_page
def from_document(request: PageRequest, document_id: UUID) -> HttpResponse:
    theirs = Document.objects.filter(entity__in=scope(request, Role.CLERK))
    document = get_object_or_404(theirs, pk=document_id)
    try:
        sheet = prefill.from_reading(documents.read(document))
    except Refusal as refusal:
        sheet = Sheet(lines=[Part()], notes=(str(refusal),))
    return _form(request, Start(document.entity, sheet, document))


@form_page
def revise(request: PageRequest, case_id: UUID) -> HttpResponse:
    case = _case(request, case_id)
    revised = case.latest()
    if request.method == "POST":  # the revision that this tab saw; `propose` refuses a stale one
        seen = request.POST.get("revises", "").replace("\0", "")
        revised = get_object_or_404(case.proposals, digest=seen)
    sheet = prefill.from_invoice(Invoice.model_validate(revised.invoice))
    if operation := revisions.sent_operation(case):
        sheet.notes = (f"This invoice has been sent and is {operation.state}: it cannot change.",)
    return _form(request, Start(case.entity, sheet, revised.document, revised))


@form_page
def credit(request: PageRequest, case_id: UUID) -> HttpResponse:
    """A credit note against this case's bill: for all of it, until the clerk takes lines out."""
    case = _case(request, case_id)
    if (operation := revisions.sent_operation(case)) is None:
        raise Http404
    credited = case.proposals.get(digest=operation.digest)
    sheet = prefill.credit_for(Invoice.model_validate(credited.invoice))
    return _form(request, Start(case.entity, sheet, credited=credited))


def _case(request: PageRequest, case_id: UUID) -> Case:
    theirs = Case.objects.filter(entity__in=scope(request, Role.CLERK)).exclude(kind="void")
    return get_object_or_404(theirs, pk=case_id)


def _form(request: PageRequest, start: Start) -> HttpResponse:
    if request.method == "GET":
        return _render(
            request, start, start.sheet, suggesting=not (start.revised or start.credited)
        )
    sheet = start.sheet.as_posted(request.POST)
    if "propose" not in request.POST:
        _edit(request, sheet)
        return _render(request, start, sheet, suggesting="look_up" in request.POST)
    try:
        invoice = checking.invoice_from(sheet, start.fixed)
        result = proposing.propose(request.user, invoice, start.document)
    except Refusal as refusal:
        return _render(request, start, sheet, refusal=refusal)
    if not result.new:
        messages.info(request, "This was already proposed. Here is its case.")
    return redirect(result.proposal.case)


def _edit(request: PageRequest, sheet: Sheet) -> None:
    if vendor := request.POST.get("choose"):
        sheet.header.typed["vendor"] = vendor
    sheet.lines = [ln for n, ln in enumerate(sheet.lines) if str(n) != request.POST.get("remove")]
    if "add" in request.POST and len(sheet.lines) < MAX_LINES:
        sheet.lines.append(Part())


def _render(
    request: PageRequest,
    start: Start,
    sheet: Sheet,
    *,
    suggesting: bool = False,
    refusal: Refusal | None = None,
) -> HttpResponse:
    found = look_up(start.entity, sheet)
    if suggesting:
        suggest(sheet, found)
    context = {
        "start": start,
        "sheet": sheet,
        "found": found,
        "header": boxes.header_boxes(sheet),
        "named": boxes.named_vendor(sheet),
        "lines": boxes.line_boxes(sheet, found),
        "earlier": _earlier_case(start),
        "error": refusal,
        "at_the_lines": "add" in request.POST or "remove" in request.POST,
    }
    status = refusal.status if refusal else 200
    return render(request, "reviews/entry/form.html", context, status=status)


def _earlier_case(start: Start) -> Case | None:
    if start.document is None or start.revised:
        return None
    return Case.objects.filter(proposals__document=start.document).first()
