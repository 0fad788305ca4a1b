"""A PDF or an image as pages of words, and each page as a picture to draw their boxes on."""

import io
from collections.abc import Callable
from functools import partial

from PIL.Image import Image

from reviews.layout import images, pdfs, recognition
from reviews.layout.limits import MAX_OCR_PAGES, MAX_PAGES, MAX_PIXELS, MAX_WORDS
from reviews.readers.reading import NotReadable, Page

__all__ = [
    "MAX_OCR_PAGES",
    "MAX_PAGES",
    "MAX_PIXELS",
    "MAX_WORDS",
    "from_image",
    "from_pdf",
    "picture",
]

PICTURE_SIDE = 1800  # pixels; about 150 dpi on A4


def from_pdf(content: bytes, ocr: bool = True) -> tuple[Page, ...]:
    """Only pages with no text of their own go to OCR. Without OCR, they have no words."""
    pages = pdfs.pages(content)
    return _recognised(pages, partial(pdfs.render, content)) if ocr else pages


def from_image(content: bytes, ocr: bool = True) -> tuple[Page, ...]:
    pages = images.pages(content)
    return _recognised(pages, partial(images.render, content)) if ocr else pages


def picture(content: bytes, number: int) -> bytes:
    """A PNG for a PDF's page and a JPEG for an image's, the same way up as the page's boxes."""
    if images.is_image(content):
        return _saved(images.render(content, number, PICTURE_SIDE), "JPEG")
    return _saved(pdfs.render(content, number, PICTURE_SIDE), "PNG")


def _recognised(pages: tuple[Page, ...], render: Callable[[int, int], Image]) -> tuple[Page, ...]:
    if not recognition.installed():
        return pages
    if (scans := sum(page.scanned for page in pages)) > MAX_OCR_PAGES:
        raise NotReadable(f"The file has {scans:,} scanned pages; the limit is {MAX_OCR_PAGES}.")
    return tuple(
        recognition.read(page, render(page.number, recognition.SIDE)) if page.scanned else page
        for page in pages
    )


def _saved(image: Image, kind: str) -> bytes:
    saved = io.BytesIO()
    image.save(saved, kind, quality=85)
    return saved.getvalue()
