"""What importing would do with each invoice, or has done. Worked out afresh from the cases."""

from collections import Counter
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Literal
from uuid import UUID

from ledger.policy import Rules
from ledger.values import Json
from reviews.importing import reading
from reviews.importing.earlier import Earlier, Known
from reviews.importing.entries import Entry, Problem
from reviews.invoice import Invoice
from reviews.matching import match
from reviews.matching.facts import Facts
from reviews.models import Case
from reviews.models.imports import Import
from reviews.readers.notation import Notation

Standing = Literal["new", "imported", "already here", "conflict", "error", "unchecked"]


@dataclass(frozen=True)
class Item:
    entry: Entry
    standing: Standing
    remark: str = ""
    case_id: UUID | None = None
    vendor_name: str = ""
    case: Case | None = None

    @property
    def tone(self) -> str:
        """A status word whose colour and shape this one borrows."""
        if self.standing == "new":
            return "review" if self.remark else "ready"
        return {"imported": "clean", "conflict": "review", "error": "hold"}.get(self.standing, "")


@dataclass(frozen=True)
class Preview:
    contents: reading.Contents
    items: list[Item]

    @property
    def counts(self) -> Counter[Standing]:
        return Counter(item.standing for item in self.items)

    @property
    def problems(self) -> list[tuple[Problem, str]]:
        """Each with its column's heading."""
        found = [problem for item in self.items for problem in item.entry.problems]
        names = self.contents.headings
        return [
            (each, names.get(each.field, each.label))
            for each in sorted(found, key=attrgetter("row"))
        ]


def contents_of(job: Import) -> reading.Contents:
    base = Notation(zone=job.entity.zone)
    return reading.read(bytes(job.content), job.encoding, job.entity_id, job.answers, base)


def preview(job: Import, contents: reading.Contents) -> Preview:
    """Reads nothing from the ERP, and leaves `contents` as it is."""
    entries = [_under_its_vendor(entry, job.vendors) for entry in contents.entries]
    earlier = Earlier(job.entity, [entry.invoice for entry in entries if entry.invoice])
    items = [_item(entry, job, earlier) for entry in entries]
    cases = Case.objects.in_bulk([item.case_id for item in items if item.case_id])
    items = [replace(item, case=cases[item.case_id]) if item.case_id else item for item in items]
    return Preview(contents, items)


def _under_its_vendor(entry: Entry, vendors: Json) -> Entry:
    entry = replace(entry, problems=list(entry.problems))
    vendor = vendors.get(entry.first["vendor"], {})
    if "problem" in vendor:
        entry.mark(entry.first, "vendor", vendor["problem"])
    elif vendor and entry.invoice:
        entry.invoice = entry.invoice.model_copy(update={"vendor": vendor["id"]})
    return entry


def _item(entry: Entry, job: Import, earlier: Earlier) -> Item:
    invoice, vendor = entry.invoice, job.vendors.get(entry.first["vendor"])
    if invoice is None:
        return Item(entry, "error")
    if vendor is None:
        return Item(entry, "unchecked", "Its vendor has not been looked up yet.")
    result = job.results.get(str(entry.first.number), {})
    standing, remark, case = _standing(invoice, result, earlier)
    if standing == "new":
        row = entry.first.number
        earlier.add(
            Known(invoice.vendor, invoice.kind, invoice.invoice, invoice.date.year, row=row)
        )
        remark = " ".join([*entry.notes, *_slips(invoice)])
    return Item(entry, standing, remark, case, vendor["name"])


def _standing(
    invoice: Invoice, result: Json, earlier: Earlier
) -> tuple[Standing, str, UUID | None]:
    if case := earlier.same(invoice):
        return "imported" if result.get("new") else "already here", "", case
    if (known := earlier.namesake(invoice)) and known.case:
        why = f"{known.number} has a case with other content. To change it, correct that case."
        return "conflict", why, known.case
    if known:
        return "conflict", f"Row {known.row} has this vendor's {known.number} too.", None
    return ("conflict", result["refused"], None) if "refused" in result else ("new", "", None)


def _slips(invoice: Invoice) -> list[str]:
    """Sums that do not hold. They are imported as printed, so this is the time to look."""
    found = match(Facts(invoice.bill(), None, Rules(), None, [], [], [])).findings
    slips = [finding.message for finding in found if finding.code == "arithmetic"]
    return [*slips[:3], "It will be held."] if slips else []
