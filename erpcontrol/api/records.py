"""An ERP's records, as look-ups show them."""

import datetime as dt
from typing import Annotated

from ninja import Schema
from pydantic import WithJsonSchema

from erpcontrol.api.fields import said, untrusted
from ledger.bill import Kind
from ledger.erp.records import Vendor
from ledger.values import Number

Figure = Annotated[Number, WithJsonSchema({"type": "string"})]


class VendorOut(Schema):
    id: str = said("Send it as a proposal's `vendor`.", "V042")
    name: str = untrusted("As the ERP has it.", "Example Fasteners")
    active: bool = said("An inactive vendor's invoice is a hold.", True)
    tax_id: str | None = untrusted("Its tax number.")
    aliases: list[str] = said("Ids of other vendor records for the same supplier.", [])
    account_endings: list[str] = said("The last 4 characters of each bank account.", ["3000"])

    @classmethod
    def of(cls, vendor: Vendor) -> "VendorOut":
        """Whole accounts stay in: matching compares them, and an agent has no use for them."""
        endings = ["".join(account.split())[-4:] for account in vendor.bank_accounts]
        return cls(**dict(vendor), account_endings=endings)


class OrderLineOut(Schema):
    id: str = said("Send it as a line's `order_line`.", "1")
    description: str = untrusted("What was ordered.", "Bracket")
    quantity: Figure = said("How much was ordered.", "100")
    unit: str | None = said("The unit of every quantity on this line.", "each")
    units: dict[str, Figure] = said("How many of those another unit holds.", {"box": "12"})
    unit_price: Figure = said("Net of discount and tax, for `price_per` units.", "81.00")
    price_per: Figure = said("How many units the price is for.", "1")
    billed: Figure = said("The quantity that the ERP shows as billed, net of credit notes.", "0")
    tax_rate: Figure | None = said("A percentage, if the order gives one.")
    needs_receipt: bool = said("Whether only what was received may be billed.", True)


class OrderOut(Schema):
    id: str = said("Send it as a line's `order`.", "PO17")
    vendor: str = said("The vendor's id.", "V042")
    currency: str = said("Its ISO 4217 code.", "USD")
    open: bool = said("An invoice on a closed order is a hold.", True)
    lines: list[OrderLineOut] = said("All of its lines.")


class ReceiptLineOut(Schema):
    order_line: str = said("The order line's id.", "1")
    quantity: Figure = said("In the order line's unit. A return is negative.", "100")


class ReceiptOut(Schema):
    id: str = said("Its id in the ERP.", "R1")
    order: str = said("The order's id.", "PO17")
    date: dt.date | None = said("When the goods came, or went back.", "2026-08-20")
    lines: list[ReceiptLineOut] = said("What was received.")


class BillLineOut(Schema):
    order: str | None = said("The order's id.", "PO17")
    order_line: str | None = said("The order line's id.", "1")
    description: str = untrusted("What was billed.", "Bracket")
    quantity: Figure | None = said("How much was billed.", "100")
    unit: str | None = untrusted("The unit of that quantity.", "each")
    amount: Figure | None = said("Net of tax.", "8420.00")


class BillOut(Schema):
    id: str = said("Its id in the ERP.", "B1001")
    vendor: str = said("The vendor's id.", "V042")
    kind: Kind = said("Both kinds have positive amounts.")
    invoice: str = untrusted("The supplier's own number.", "INV8420")
    date: dt.date | None = said("The invoice's date.", "2026-09-01")
    currency: str = said("Its ISO 4217 code.", "USD")
    total: Figure = said("With tax.", "8420.00")
    tax: Figure = said("The tax in that total.", "0.00")
    void: bool = said("A void bill is not owed.", False)
    draft: bool = said("Entered, and not posted yet.", False)
    paid: bool = said("True if the ERP says that it is paid.", False)
    operation: str | None = untrusted("The id of the operation that it names as its writer.")
    lines: list[BillLineOut] = said("Its lines, where the ERP lists them.")
