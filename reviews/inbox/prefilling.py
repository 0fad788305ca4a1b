"""The form for a document: what was read, under what is still missing."""

from ledger.refusals import Refusal
from reviews.inbox import readings
from reviews.intake import documents, prefill
from reviews.intake.sheet import Part, Sheet
from reviews.models import Arrival, Document
from reviews.models.inbox import WITH_A_PERSON
from reviews.readers.reading import number


def sheet_for(document: Document, arrival: Arrival | None) -> Sheet | None:
    """None while it is not known what the document says."""
    if arrival is None:
        return _from_the_file(document)
    if reading := readings.reading_of(document):
        sheet = prefill.from_reading(reading)
    elif arrival.state in WITH_A_PERSON:
        sheet = prefill.blank()
    else:
        return None
    said = "prepayment" if reading and number(reading.fields.get("prepaid")) else ""  # by the sheet
    flags = [flag["message"] for flag in arrival.flags if flag["code"] != said]
    sheet.notes = tuple(dict.fromkeys([*arrival.reasons, *sheet.notes, *flags]))
    return sheet


def _from_the_file(document: Document) -> Sheet:
    """One that was kept outside the inbox, which `documents.keep` has already found readable."""
    try:
        return prefill.from_reading(documents.read(document))
    except Refusal as refusal:
        return Sheet(lines=[Part()], notes=(str(refusal),))
