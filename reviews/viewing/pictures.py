"""A page as a picture that we drew, so that nothing of a stranger's file runs in the browser."""

from functools import lru_cache
from threading import BoundedSemaphore
from uuid import UUID

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_GET

from ledger.pages import PageRequest
from reviews.inbox.readings import reading_of
from reviews.intake import documents
from reviews.models import Document
from reviews.readers import isolated, media
from reviews.readers.reading import NotReadable

_drawing = BoundedSemaphore(2)  # each is a process


@require_GET
def picture(request: PageRequest, document_id: UUID, number: int) -> HttpResponse:
    visible = Document.objects.visible_to(request.user)
    document = get_object_or_404(visible, pk=document_id)
    reading = reading_of(document)  # gone with a purge, whatever is still in memory below
    if reading is None or not 1 <= number <= len(reading.pages):
        raise Http404("The document has no such page to show.")
    try:
        drawn = _draw(document, number)
    except NotReadable as why:
        return HttpResponse(str(why), "text/plain; charset=utf-8", why.status)
    return HttpResponse(drawn, media.type_of(drawn))


@lru_cache(maxsize=32)  # browsers are told to keep nothing, and a case is drawn after each button
def _draw(document: Document, number: int) -> bytes:
    with _drawing:
        return isolated.picture(documents.content_of(document), number)
