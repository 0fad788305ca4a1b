"""Tax ids, and whose they are."""

import re
from collections.abc import Iterator

from reviews.layout import blocks
from reviews.layout.parties import Party
from reviews.layout.printed import Printed
from reviews.layout.spans import Found, Span, distinct, squash
from reviews.readers.reading import Stated

VAT_NUMBER = re.compile(
    r"ATU\d{8}|BE[01]\d{9}|CHE\d{9}|(?:DE|EE|EL|PT)\d{9}|(?:DK|FI|HU|LU|MT|SI)\d{8}|CZ\d{8,10}"
    r"|ES[A-Z\d]\d{7}[A-Z\d]|FR[A-Z\d]{2}\d{9}|GB\d{9}|IE\d[A-Z\d]\d{5}[A-Z]{1,2}|(?:IT|HR|LV)\d{11}"
    r"|NL\d{9}B\d\d|(?:PL|SK)\d{10}|SE\d{10}01"
)
TAX_ID = re.compile(
    r"(?:[A-Z]{1,3}[ -]?)?[A-Z]{0,4}\d[\dA-Z]*(?:(?:[./-]| (?=B?\d))[\dA-Z]+)*(?![\w,%]\d|\w)"
)


def read(printed: Printed, vendor: Party, buyer: Party) -> dict[str, Stated | None]:
    """The VAT number first; a national number only where there is none."""
    named = distinct(_labelled_ids(printed, "buyer_tax_id"))
    sides: dict[str, list[Found]] = {"vendor": [], "buyer": list(named), "": []}
    for each in (*_labelled_ids(printed, "tax_id"), *_vat_numbers(printed)):
        if not _among(each, named):
            sides[_side(printed, each.span, vendor, buyer)].append(each)
    if not sides["vendor"] and not sides[""]:
        national = _labelled_ids(printed, "national_id")
        sides[""] = [each for each in national if not blocks.holds(buyer.cells, each.span)]
    # The law wants the seller's on every invoice, so one that nothing else claims is the seller's.
    unclaimed = [each for each in sides[""] if not _among(each, sides["buyer"])]
    vendors = distinct(sides["vendor"] or unclaimed)
    vendors = [each for each in vendors if VAT_NUMBER.fullmatch(each.value)] or vendors
    buyers = [each for each in distinct(sides["buyer"]) if not _among(each, vendors)]
    if len(vendors) > 1:
        either = " or ".join(each.value for each in vendors[:3])
        printed.note(f"The vendor's tax id is left out: it could be {either}.")
    return {
        "vendor_tax_id": vendors[0].stated if len(vendors) == 1 else None,
        "buyer_tax_id": buyers[0].stated if len(buyers) == 1 else None,
    }


def _labelled_ids(printed: Printed, role: str) -> Iterator[Found]:
    return filter(None, (label.value(_tax_id) for label in printed.labelled(role)))


def _tax_id(span: Span) -> Found | None:
    match = TAX_ID.match(span.text)
    if not match or not 8 <= len(squash(match[0])) <= 18:
        return None
    compact = squash(match[0]).upper()
    return Found(compact if VAT_NUMBER.fullmatch(compact) else match[0], span.part(*match.span()))


def _vat_numbers(printed: Printed) -> Iterator[Found]:
    """Their shape gives them away, whatever the label."""
    for cell in printed.cells:
        for start in re.finditer(r"(?<![\w/-])[A-Z]{2,3}[ -]?[A-Z]?\d", cell.text):
            found = _tax_id(cell.part(start.start(), len(cell.text)))
            if found and VAT_NUMBER.fullmatch(found.value) and cell not in printed.tabled:
                yield found


def _side(printed: Printed, span: Span, vendor: Party, buyer: Party) -> str:
    both = {"vendor": vendor, "buyer": buyer}
    sides = [side for side, party in both.items() if blocks.holds(party.cells, span)]
    if len(sides) == 1:
        return sides[0]
    return "vendor" if span.y > printed.grids[span.page].height * 0.85 else ""


def _among(found: Found, others: list[Found]) -> bool:
    return any(squash(found.value) == squash(other.value) for other in others)
