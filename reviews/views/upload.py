"""Where a new invoice starts, and the supplier's file as it came."""

from uuid import UUID

from django.http import FileResponse, Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_http_methods

from ledger import access
from ledger.models import Entity, Role
from ledger.pages import PageRequest, scope
from ledger.refusals import Refusal
from reviews.intake import documents, formats
from reviews.invoice import MAX_LINES
from reviews.models import Document


@require_http_methods(["GET", "POST"])
def upload(request: PageRequest) -> HttpResponse:
    entities = scope(request, Role.CLERK)
    if request.method == "GET":
        return _render(request, entities)
    try:
        return _start(request, entities)
    except Refusal as refusal:
        return _render(request, entities, refusal)


@require_GET
def document_file(request: PageRequest, document_id: UUID) -> FileResponse:
    visible = Document.objects.filter(entity__in=access.entities(request.user, *access.READS_CASES))
    document = get_object_or_404(visible, pk=document_id)
    try:
        file = document.file.open("rb")
    except FileNotFoundError as error:
        raise Http404("The file is missing from storage.") from error
    # XML can hold a script. As a sandboxed download of no known type, it never runs as us.
    return FileResponse(
        file,
        as_attachment=True,
        filename=document.name,
        content_type="application/octet-stream",
        headers={"Content-Security-Policy": "default-src 'none'; sandbox"},
    )


def _start(request: PageRequest, entities: list[Entity]) -> HttpResponse:
    code, file = request.POST.get("entity", ""), request.FILES.get("file")
    if code not in [entity.code for entity in entities]:
        raise Refusal("Choose one of your entities.")
    if "blank" in request.POST:
        return redirect(reverse("enter", query={"entity": code}))
    if file is None:
        raise Refusal("Choose a file to upload, or start from a blank form.")
    content = file.read(formats.MAX_BYTES + 1)  # enough to tell that it is too large
    document = documents.keep(request.user, code, file.name or "invoice.xml", content)
    return redirect("enter-document", document.pk)


def _render(
    request: PageRequest, entities: list[Entity], refusal: Refusal | None = None
) -> HttpResponse:
    context = {
        "entities": entities,
        "code": request.POST.get("entity") or request.GET.get("entity"),
        "error": refusal,
        "max_megabytes": formats.MAX_MEGABYTES,
        "max_lines": MAX_LINES,
    }
    status = refusal.status if refusal else 200
    return render(request, "reviews/entry/upload.html", context, status=status)
