"""Proposing a document that has been read, or saying why a person has to."""

from ledger.erp.records import Vendor
from ledger.keys import loose_number
from ledger.refusals import Refusal
from reviews import proposing, revisions
from reviews.inbox import certainty, letters
from reviews.invoice import Invoice
from reviews.models import Case
from reviews.models.inbox import Arrival
from reviews.readers.reading import Reading

SAME_INVOICE = "Invoice {} already has a case. Say whether this file corrects it, or dismiss it."


class ForAPerson(Exception):
    def __init__(self, reasons: list[str], holder: Case | None = None) -> None:
        same = [SAME_INVOICE.format(holder)] if holder else []
        self.reasons, self.holder = [*same, *reasons], holder


def forward(arrival: Arrival, reading: Reading) -> None:
    """Raises `ForAPerson`, or `Unreadable` while the ERP is silent."""
    corrected = arrival.case if arrival.corrects else None
    kept = revisions.carried_over(corrected.latest()) if corrected else {}
    assessed = certainty.assess(arrival.entity, reading, {"entity": arrival.entity_id} | kept)
    if assessed.invoice is None:
        holder = None if corrected else _holder(arrival, reading, assessed.vendor)
        raise ForAPerson(assessed.doubts, holder)
    if corrected and not _is_of(corrected, assessed.invoice):  # perhaps the wrong file was chosen
        raise ForAPerson([f"Its vendor, kind or number is not that of {corrected}."])
    try:
        proposed = proposing.propose_as_read(arrival, assessed.invoice)
    except proposing.OtherContent as conflict:
        raise (
            ForAPerson([str(conflict)]) if corrected else ForAPerson([], conflict.case)
        ) from None
    except Refusal as refusal:
        raise ForAPerson([str(refusal)]) from None
    letters.attach(arrival.uploader, arrival.document, proposed.proposal.case)


def _is_of(case: Case, invoice: Invoice) -> bool:
    return (case.vendor, case.kind, case.invoice) == (invoice.vendor, invoice.kind, invoice.invoice)


def _holder(arrival: Arrival, reading: Reading, vendor: Vendor | None) -> Case | None:
    """A hint for the person, from as much of the business key as was read."""
    number, kind = (str(reading.fields.get(name, "")) for name in ("invoice", "kind"))
    if not (vendor and number) or vendor.id in arrival.entity.rules.yearly_numbers:
        return None
    alike = arrival.entity.cases.filter(vendor=vendor.id, loose_number=loose_number(number))
    return alike.filter(invoice=number, kind=kind or "invoice").order_by("created_at").last()
