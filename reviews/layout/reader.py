"""From pages of words to a reading: lines first, then totals, then the rest of the header."""

from collections.abc import Sequence
from dataclasses import replace

from reviews.layout import (
    accounts,
    amounts,
    balancing,
    currencies,
    dating,
    lines,
    parties,
    recognition,
    references,
    stamps,
    tables,
    tax_ids,
    totals,
)
from reviews.layout.printed import Printed
from reviews.layout.spans import Found
from reviews.readers import limits
from reviews.readers.credits import made_positive
from reviews.readers.reading import Page, Reading, Stated, number, present

SEVERAL = "The file seems to hold more than one invoice. Upload each as a file of its own."
NEEDED = {
    "invoice": "invoice number",
    "date": "date",
    "currency": "currency",
    "total": "total",
    "vendor_name": "vendor's name",
}


def read(pages: Sequence[Page]) -> Reading:
    """A credit note's amounts are positive. An invoice's keep their printed signs."""
    printed = Printed(pages)
    _note_scans(printed, pages)
    if not printed.cells:
        return Reading({}, (), tuple(printed.notes or ["The pages are blank."]), pages=tuple(pages))
    reading = _read(printed)
    limits.check_lines(len(reading.lines))
    if str(reading.fields.get("kind")) == "credit_note" and number(reading.fields.get("total")) < 0:
        reading = made_positive(reading)  # on a page, that is simply how credits are printed
    if SEVERAL not in printed.notes:
        _note_gaps(printed, reading)
    return replace(reading, notes=tuple(printed.notes), pages=tuple(pages))


def _read(printed: Printed) -> Reading:
    found = tables.read(printed)
    printed.tabled = {cell for table in found for cell in table.cells}
    title = references.title(printed)
    numbers = references.numbers(printed, title)
    if len({each.span.page for each in numbers}) > 1:
        printed.note(SEVERAL)
        return Reading({}, ())
    invoice = numbers[0] if len(numbers) == 1 else None
    stamps.note(printed)
    labelled = amounts.labelled(printed)
    chosen = totals.read(printed, labelled, found)
    orders = references.orders(printed, invoice)
    vendor, buyer = parties.read(printed)
    balance = balancing.balance(printed, labelled, chosen, found)
    fields = present(
        kind=references.kind(printed, title),
        invoice=_stated(invoice),
        **dating.read(printed, invoice, currencies.has_dollars(printed)),
        currency=currencies.read(printed, chosen.total),
        **balance.fields,
        vendor_name=_stated(vendor.name),
        buyer_name=_stated(buyer.name),
        **tax_ids.read(printed, vendor, buyer),
        order=_order(printed, orders),
        bank_account=accounts.read(printed, buyer),
    )
    read_lines = lines.read(printed, balance.tables, by_order=len(orders) > 1)
    return Reading(fields, tuple(balance.trusted(read_lines)))


def _stated(found: Found | None) -> Stated | None:
    return found.stated if found else None


def _order(printed: Printed, orders: list[Found]) -> Stated | None:
    if len(orders) > 1:
        named = ", ".join(order.value for order in orders[:10])
        printed.note(f"The invoice names more than one order: {named}.")
    return orders[0].stated if len(orders) == 1 else None


def _note_scans(printed: Printed, pages: Sequence[Page]) -> None:
    if not (unread := [str(page.number) for page in pages if page.scanned and not page.words]):
        return
    which = f"Page {unread[0]} is" if len(unread) == 1 else f"Pages {', '.join(unread)} are"
    if recognition.installed():
        printed.note(f"{which} scanned, and no text was recognised there.")
    else:
        printed.note(f"{which} scanned. Reading scans needs the extra erpcontrol[ocr].")


def _note_gaps(printed: Printed, reading: Reading) -> None:
    said = " ".join(printed.notes)
    missing = [
        words
        for name, words in NEEDED.items()
        if name not in reading.fields and f"The {words} is left out" not in said
    ]
    if missing := missing + ["lines"] * (not reading.lines):
        printed.note(f"Not found on the page: {', '.join(missing)}.")
