"""The list of texts, search, and reading one."""

from uuid import UUID

from django.http import FileResponse, Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_GET

from ledger import access
from ledger.models import Role
from ledger.pages import PageRequest, page_of, scope
from ledger.refusals import Refusal
from ledger.values import Json
from reviews.correspondence import citing, listing, originals, restricting, searching
from reviews.correspondence.forms import ReadersForm
from reviews.correspondence.restricting import Restriction
from reviews.models import Case
from reviews.models.correspondence import POLICY_TEXT, Text
from reviews.viewing.downloads import download

RESULTS = 50


@require_GET
def texts(request: PageRequest) -> HttpResponse:
    asked, case = request.GET, case_in_hand(request)
    context = {
        "entities": scope(request, *Role),
        "may_attach": access.roles(request.user) - {Role.AUDITOR},
        "query": (query := asked.get("q", "").strip()),
        **_citing(request, case),
    }
    entity = case.entity_id if case else asked.get("entity")
    vendor, order = asked.get("vendor", "").strip(), asked.get("order", "").strip()
    try:
        if query:
            context["passages"] = searching.search(
                request.user, query, entity=entity, vendor=vendor, order=order, limit=RESULTS
            )
        else:
            found = searching.narrowed(Text.objects.visible_to(request.user), entity, vendor, order)
            shelves = {
                "policy": found.in_use().filter(POLICY_TEXT),
                "withdrawn": found.filter(withdrawn_at__isnull=False),
            }
            shelf = shelves.get(asked.get("show", ""), found.in_use())
            context["page"] = page_of(request, listing.latest_of(shelf))
    except Refusal as refusal:
        context["error"] = refusal
    context |= {"narrowed": vendor or order or asked.get("show"), "most": RESULTS}
    status = 422 if "error" in context else 200
    return render(request, "reviews/correspondence/texts.html", context, status=status)


@require_GET
def text(request: PageRequest, text_id: UUID, number: int | None = None) -> HttpResponse:
    return render_text(request, text_id, number)


@require_GET
def original(request: PageRequest, text_id: UUID, number: int) -> HttpResponse | FileResponse:
    version = get_object_or_404(text_or_404(request, text_id).versions, number=number)
    try:
        content = originals.content_of(version)
    except Refusal as refusal:
        return render_text(request, text_id, number, refusal)
    return download(version.name, content)


def render_text(
    request: PageRequest,
    text_id: UUID,
    number: int | None = None,
    refusal: Refusal | None = None,
    readers: ReadersForm | None = None,
) -> HttpResponse:
    source, case = text_or_404(request, text_id), case_in_hand(request)
    version = get_object_or_404(
        source.versions, number=source.version if number is None else number
    )
    restriction, roles = Restriction.of(source), access.roles(request.user, source.entity_id)
    citers = Case.objects.visible_to(request.user).filter(citations__version__text=source)
    initial = {name: list(getattr(restriction, name)) for name in ("roles", "people")}
    initial_all = {**initial, "for_models": restriction.for_models}
    context = {
        "text": source,
        "version": version,
        "passages": version.passages.defer("terms").order_by("pk"),
        "versions": source.versions.order_by("-number"),
        "restriction": restriction,
        "readers": readers or ReadersForm(source.entity_id, initial=initial_all),
        "may_change": not source.purged_at and roles & set(restricting.writers(source)),
        "citers": citers.distinct().order_by("-created_at")[:RESULTS],
        "stands": version.number == source.version and not source.withdrawn_at,
        "zone": source.entity.zone,
        "error": refusal,
        **_citing(request, case if case and case.entity_id == source.entity_id else None),
    }
    status = refusal.status if refusal else 200
    return render(request, "reviews/correspondence/text.html", context, status=status)


def text_or_404(request: PageRequest, text_id: UUID) -> Text:
    texts = Text.objects.visible_to(request.user).select_related("entity", "case")
    return get_object_or_404(texts, pk=text_id)


def case_in_hand(request: PageRequest) -> Case | None:
    """The case from which the person came, to cite in or attach to."""
    if not (asked := request.GET.get("case")):
        return None
    try:
        return Case.objects.visible_to(request.user).get(pk=UUID(asked))
    except (ValueError, Case.DoesNotExist):
        raise Http404 from None


def _citing(request: PageRequest, case: Case | None) -> Json:
    if case is None:
        return {}
    return {
        "case": case,
        "may_cite": access.roles(request.user, case.entity_id) & set(restricting.WRITERS),
        "cited": set(citing.visible_to(request.user, case).values_list("passage", flat=True)),
    }
