"""The invoice that a reading amounts to, if nothing in it is left to judgement."""

from collections.abc import Iterator
from dataclasses import dataclass

from ledger.erp.port import Unreadable
from ledger.erp.records import Vendor
from ledger.models import Entity
from ledger.refusals import Refusal
from ledger.values import Json
from reviews.intake import checking, prefill, suggesting
from reviews.intake.lookup import Found, look_up
from reviews.intake.sheet import Sheet
from reviews.invoice import Invoice
from reviews.readers.reading import Reading

NEEDED = {
    "kind": "whether it is an invoice or a credit note",
    "invoice": "the invoice number",
    "date": "the date",
    "currency": "the currency",
    "total": "the total",
}
BY_A_MODEL = "A model suggested some of its values. Check them against the page."
BY_OCR = "It was read from a picture, where 0 and O look alike. Check it against the page."
MAX_NAMED = 10


@dataclass(frozen=True)
class Assessment:
    invoice: Invoice | None  # only if there is no doubt
    doubts: list[str]
    vendor: Vendor | None


def assess(entity: Entity, reading: Reading, fixed: Json) -> Assessment:
    """Fills in the form as its first drawing would. Raises `Unreadable` if the ERP is silent."""
    sheet = prefill.from_reading(reading)
    found = look_up(entity, sheet)
    if found.silence:
        raise Unreadable(found.silence)
    suggesting.suggest(sheet, found)
    sheet.read_in(sheet.header.notation)
    doubts = [*_unread(reading), *_unfound(sheet, found), *_unpaired(sheet, found)]
    if not doubts:
        try:
            return Assessment(checking.invoice_from(sheet, fixed), [], found.vendor)
        except Refusal as refusal:
            doubts = list(_unfit(sheet))[:MAX_NAMED] or [str(refusal)]
    return Assessment(None, doubts, found.vendor)


def _unread(reading: Reading) -> Iterator[str]:
    if missing := [words for name, words in NEEDED.items() if name not in reading.fields]:
        yield f"Not read for certain: {', '.join(missing)}."
    if not reading.lines:
        yield "No lines were read."
    if reading.suggested:
        yield BY_A_MODEL
    if reading.format != "hybrid" and any(page.scanned for page in reading.pages):
        yield BY_OCR
    yield from reading.notes  # a reader notes only what it wants a person to look at


def _unfound(sheet: Sheet, found: Found) -> Iterator[str]:
    if found.vendor is None:
        named = sheet.header.says("vendor_name") or sheet.header.says("vendor_tax_id")
        yield (
            f"No one vendor in the ERP is surely “{named:.200}”."
            if named
            else "No vendor was read."
        )
    for name in found.missing[:MAX_NAMED]:
        yield f"The ERP has no order {name:.100}."
    if not sheet.orders:
        yield "No order number was read. Name the order, or give each line an account."


def _unpaired(sheet: Sheet, found: Found) -> Iterator[str]:
    loose = [str(n) for n, line in enumerate(sheet.lines, 1) if not suggesting.is_sure(line)]
    if loose and found.orders and not sheet.lines[0].is_empty:
        named = ", ".join(loose[:MAX_NAMED]) + " and more" * (len(loose) > MAX_NAMED)
        yield f"No one order line surely fits line{'s' * (len(loose) > 1)} {named}."


def _unfit(sheet: Sheet) -> Iterator[str]:
    for number, part in enumerate(sheet.parts):
        for name, why in part.errors.items():
            field = name.replace("_", " ")
            yield f"Line {number}, {field}: {why}" if number else f"{field.capitalize()}: {why}"
