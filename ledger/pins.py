"""The records that a decision rested on."""

from collections.abc import Iterable
from typing import Literal

from ledger.bill import Bill
from ledger.erp.records import Order, Vendor
from ledger.values import Value, by_value, digest

_LINE_TERMS = {"quantity", "unit_price", "unit", "units", "price_per", "tax_rate", "needs_receipt"}


class Pin(Value):
    """`version` digests the fields that the decision used, less billed and received totals.

    So a sibling bill or a new receipt costs no reapproval, while a changed price does.
    """

    type: Literal["vendor", "order"]
    id: str
    version: str
    stamp: str  # the ERP's own version, for the record


def pins(bill: Bill, vendor: Vendor | None, orders: Iterable[Order]) -> tuple[Pin, ...]:
    return (*([_vendor(vendor)] if vendor else []), *(_order(order, bill) for order in orders))


def _vendor(vendor: Vendor) -> Pin:
    used = {
        "name": vendor.name,
        "active": vendor.active,
        "tax_id": vendor.tax_id,
        "bank_accounts": sorted(vendor.bank_accounts),
        "aliases": sorted(vendor.aliases),
    }
    return Pin(type="vendor", id=vendor.id, version=digest(used), stamp=vendor.version)


def _order(order: Order, bill: Bill) -> Pin:
    billed = {line.order_line for line in bill.lines if line.order == order.id}
    used = {
        "vendor": order.vendor,
        "currency": order.currency,
        "open": order.open or bill.kind == "credit_note",  # which may refer to a closed order
        "lines": {
            line.id: line.model_dump(include=_LINE_TERMS)
            for line in order.lines
            if line.id in billed
        },
    }
    return Pin(type="order", id=order.id, version=digest(by_value(used)), stamp=order.version)
