"""Second bills: those that we sent, and those that no client could have prevented."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal

from erpcontrol.drill.company import CREDIT
from erpcontrol.drill.judge.records import Entry, Records
from erpcontrol.drill.report import Violation


def sent(records: Records) -> Iterator[Violation]:
    """At the moment that each bill of ours was made."""
    for entry, live in _creations(records):
        if entry.source != "client":
            continue
        ours = [other for other in live if _source(records, other) == "client"]
        keyed = [other for other in live if _keyed_before(records, other, entry)]
        if _uncredited(entry, ours + keyed, live) > 1:
            yield Violation("duplicates", f"{_named(entry)} is a second bill, and we sent it.")
        order = entry.bill["lines"][0]["order"]
        credits = [other for other in live if other.bill["kind"] == "credit_note"]
        invoices = [other for other in ours if other.bill["kind"] == "invoice"]
        if _quantity(invoices) - _quantity(credits) > records.received[order]:
            yield Violation("duplicates", f"{_named(entry)} bills {order} past its receipts.")


def unpreventable(records: Records) -> list[Entry]:
    """Second bills where one of the pair is a proxy's copy, overdue, or keyed in meanwhile."""
    return [
        entry
        for entry, live in _creations(records)
        if _uncredited(entry, live, live) > 1
        and {"hand"} != {_source(records, other) for other in _twins(entry, live)} != {"client"}
    ]


def left(records: Records) -> Iterator[Violation]:
    """What could not be prevented has to have been flagged, and then cleaned up."""
    flagged = {str(breach.operation_id) for breach in records.breaches}
    for entry in unpreventable(records):
        # One that a person voided in the ERP may have gone before anyone could look.
        voided_by_hand = any(e.bill["void"] for e in _twins(entry, records.writes[None]))
        if entry.source == "copy" and entry.operation not in flagged and not voided_by_hand:
            yield Violation("duplicates", f"{_named(entry)} is a copy that nobody was told of.")
    live = [versions[-1] for versions in records.versions.values() if not versions[-1].bill["void"]]
    for entry in {e.bill["invoice"]: e for e in live if _source(records, e) != "hand"}.values():
        if _uncredited(entry, live, live) > 1:
            yield Violation("duplicates", f"{_named(entry)} and a twin both still stand.")


def _creations(records: Records) -> Iterator[tuple[Entry, list[Entry]]]:
    """Each new bill, with its vendor's live bills just then. A vendor has one order."""
    books: dict[str, dict[str, Entry]] = defaultdict(dict)
    for entry in records.journal:
        bills = books[entry.bill["vendor"]]
        bills[entry.id] = entry
        if entry.creates:
            yield entry, [bill for bill in bills.values() if not bill.bill["void"]]


def _uncredited(entry: Entry, among: Iterable[Entry], live: Iterable[Entry]) -> int:
    """Bills for this invoice, less one if it has been credited in full."""
    credit = CREDIT + entry.bill["invoice"]
    credited = any(other.stands and other.bill["invoice"] == credit for other in live)
    return len(_twins(entry, among)) - credited


def _keyed_before(records: Records, other: Entry, ours: Entry) -> bool:
    """Early enough that it showed before ours was approved, and so before any read of ours."""
    first, operation = records.versions[other.id][0], records.operations.get(ours.operation or "")
    return bool(
        operation and first.source == "hand" and first.at + records.settle <= operation.created_at
    )


def _twins(entry: Entry, among: Iterable[Entry]) -> list[Entry]:
    return [other for other in among if other.bill["invoice"] == entry.bill["invoice"]]


def _source(records: Records, entry: Entry) -> str:
    return records.versions[entry.id][0].source


def _quantity(entries: Iterable[Entry]) -> Decimal:
    return sum((Decimal(x["quantity"]) for e in entries for x in e.bill["lines"]), Decimal(0))


def _named(entry: Entry) -> str:
    return f"Bill {entry.id} ({entry.bill['invoice']})"
