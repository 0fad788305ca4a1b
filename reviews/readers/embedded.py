"""The XML inside a hybrid PDF. Its name varies and it need not come first, so bytes decide."""

from collections.abc import Iterator
from contextlib import closing

import pypdfium2 as pdfium

from reviews.layout.pdfs import ONE_AT_A_TIME
from reviews.readers import limits, media, structured
from reviews.readers.reading import NotReadable, Reading

MAX_ATTACHMENTS = 100


def invoice_in(pdf: bytes) -> tuple[Reading | None, list[str]]:
    """The invoice, and notes on XML that could not be used."""
    found: list[Reading] = []
    notes = []
    for name, content in xml_files(pdf):
        try:
            limits.check_size(content)
            found.append(structured.read(content))
        except structured.NotAnInvoice:
            continue
        except NotReadable as refusal:
            notes.append(f"The PDF carries “{name:.80}”, which was not used. {refusal}")
    if len({_identity(reading) for reading in found}) > 1:
        return None, [*notes, "The PDF carries XML invoices that differ, so none of them was used."]
    return next(iter(found), None), notes


def xml_files(pdf: bytes) -> list[tuple[str, bytes]]:
    with ONE_AT_A_TIME, closing(pdfium.PdfDocument(pdf)) as document:
        if document.count_attachments() > MAX_ATTACHMENTS:
            raise NotReadable(f"The PDF carries more than the limit of {MAX_ATTACHMENTS} files.")
        return [each for each in _files(document) if media.type_of(each[1]) == media.XML]


def _files(document: pdfium.PdfDocument) -> Iterator[tuple[str, bytes]]:
    for index in range(document.count_attachments()):
        try:
            attachment = document.get_attachment(index)
            yield attachment.get_name(), bytes(attachment.get_data())
        except pdfium.PdfiumError:  # a name with no file behind it
            continue


def _identity(reading: Reading) -> tuple[object, ...]:
    stated = map(reading.fields.get, ("kind", "invoice", "currency", "total", "bank_account"))
    return tuple(each and each.value for each in stated)
