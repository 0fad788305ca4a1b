"""Are the vendor and the orders there, usable, and the ones that this invoice is about?"""

from collections.abc import Iterable, Iterator

from ledger.erp.records import Order, Vendor
from reviews.matching.facts import Facts
from reviews.matching.findings import Finding, finding

_UNREAD = {
    "vendor": "Vendor {}",
    "order": "Order {}",
    "receipts": "The receipts of {}",
    "bills": "The bills from {}",
    "bill": "Bill {}",
    "destination": "Destination {}",
}


def unread(gaps: Iterable[tuple[str, str, str]]) -> Iterator[Finding]:
    for type_, id_, why in gaps:
        yield finding("evidence_missing", f"{_UNREAD[type_].format(id_)} could not be read. {why}")


def check(facts: Facts) -> Iterator[Finding]:
    yield from unread(facts.unreadable)
    if facts.vendor:
        yield from _vendor(facts.vendor, facts.bank_account)
    elif not facts.unread("vendor", facts.bill.vendor):
        yield finding("evidence_missing", f"The ERP has no vendor {facts.bill.vendor}.")
    orders = {order.id: order for order in facts.orders}
    for order_id in facts.bill.orders:
        if order_id in orders:
            yield from _order(facts, orders[order_id])
        elif not facts.unread("order", order_id):
            yield finding("evidence_missing", f"The ERP has no order {order_id}.")
    for obstacle in facts.obstacles:
        yield finding("unwritable", obstacle)


def _vendor(vendor: Vendor, account: str | None) -> Iterator[Finding]:
    if not vendor.active:
        yield finding("vendor_inactive", f"Vendor {vendor.id}, {vendor.name}, is inactive.")
    if account and _compact(account) not in map(_compact, vendor.bank_accounts):
        # Only their endings: any token can raise this finding, and read it.
        on_file = ", ".join(f"…{_compact(each)[-4:]}" for each in vendor.bank_accounts) or "none"
        yield finding(
            "bank_mismatch",
            f"The invoice asks for payment to {account}, which is not an account of this vendor's "
            f"(the ERP has {on_file}). Approving changes no bank details.",
        )


def _order(facts: Facts, order: Order) -> Iterator[Finding]:
    bill = facts.bill
    if not order.open and bill.kind == "invoice":
        yield finding("order_closed", f"Order {order.id} is closed.")
    if order.vendor != bill.vendor:
        message = f"Order {order.id} was placed with vendor {order.vendor}, not {bill.vendor}."
        yield finding("vendor_mismatch", message)
    if order.currency != bill.currency:
        message = f"Order {order.id} is in {order.currency}; the invoice is in {bill.currency}."
        yield finding("currency_mismatch", message)
    known = {line.id for line in order.lines}
    for number, line in enumerate(bill.lines, 1):
        if line.order == order.id and line.order_line not in known:
            message = f"Line {number} refers to line {line.order_line}, which {order.id} lacks."
            yield finding("evidence_missing", message, number)


def _compact(account: str) -> str:
    return "".join(account.split()).casefold()
