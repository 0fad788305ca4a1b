"""Reads a PDF or a picture: from the XML that it carries, if any, or else from its pages."""

from collections.abc import Callable
from dataclasses import replace

from reviews import layout
from reviews.layout.pages import from_image, from_pdf
from reviews.readers import credits, embedded, flags, hybrid, media
from reviews.readers.reading import Page, Reading


def read(content: bytes, before_ocr: Callable[[], None]) -> Reading:
    if media.type_of(content) == media.PDF:
        reading = _pdf(content, before_ocr)
    else:
        before_ocr()
        reading = _plain(from_image(content), "image")
    return flags.added(reading, *flags.in_pages(reading.pages))


def _pdf(content: bytes, before_ocr: Callable[[], None]) -> Reading:
    pages = from_pdf(content, ocr=False)
    xml, notes = embedded.invoice_in(content)
    # Behind a hybrid's first page, scans are enclosures such as time sheets.
    if any(page.scanned for page in (pages[:1] if xml else pages)):
        before_ocr()
        pages = from_pdf(content)
    reading = _plain(pages, "pdf")
    if xml:
        reading = hybrid.joined(xml, reading)
    return replace(reading, notes=(*notes, *reading.notes))


def _plain(pages: tuple[Page, ...], format_: str) -> Reading:
    return credits.made_positive(replace(layout.read(pages), format=format_, pages=pages))
