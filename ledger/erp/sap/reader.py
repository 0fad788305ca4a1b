"""The ledger's questions, put to SAP."""

import datetime as dt

from ledger.bill import Bill, Coding
from ledger.erp.obstacles import Obstacle
from ledger.erp.port import Unreadable
from ledger.erp.records import ErpBill, Job, Order, Receipt, Vendor
from ledger.erp.sap import bills, odata, orders, plan, purchases, vendors
from ledger.erp.sap.books import Books
from ledger.erp.sap.odata import well_formed
from ledger.erp.sap.services import INVOICES
from ledger.erp.sap.settings import SapSettings


class SapReader:
    def __init__(self, settings: SapSettings, entity: str) -> None:
        self._books = Books(settings, entity)

    @well_formed()
    def vendor(self, vendor_id: str) -> Vendor | None:
        row = vendors.supplier(self._books, vendor_id)
        return vendors.records(self._books, [row])[0] if row else None

    @well_formed()
    def vendors(self, search: str) -> list[Vendor]:
        return vendors.records(self._books, vendors.matching(self._books, search))

    @well_formed()
    def order(self, order_id: str) -> Order | None:
        purchase = purchases.load(self._books, order_id)
        return orders.order(self._books, purchase) if purchase else None

    @well_formed()
    def receipts(self, order_id: str) -> list[Receipt]:
        purchase = purchases.load(self._books, order_id)
        return orders.receipts(self._books, purchase) if purchase else []

    @well_formed()
    def bill(self, bill_id: str) -> ErpBill | None:
        if row := bills.row(self._books, bill_id):
            return bills.with_standing(self._books, row)
        self._prove_invoices()  # or lost rights would read as a deleted draft
        return None

    @well_formed()
    def bills_from(self, vendor_id: str) -> list[ErpBill]:
        if not odata.fits(vendor_id, 10):
            return []
        rows = bills.rows(self._books, odata.equal(InvoicingParty=vendor_id))
        return list(map(bills.record, rows))

    @well_formed()
    def bills_marked(self, write_key: str) -> list[ErpBill]:
        if not odata.fits(write_key, 25):
            return []
        rows = bills.rows(self._books, f"startswith(DocumentHeaderText,{odata.literal(write_key)})")
        # The key counts even where somebody has typed over the rest of the mark.
        return [
            bills.with_standing(self._books, row).model_copy(update={"write_key": write_key})
            for row in rows
            if row["DocumentHeaderText"].startswith(write_key)
        ]

    @well_formed()
    def bills_changed(self, since: dt.datetime) -> list[ErpBill]:
        return list(map(bills.record, bills.changed_since(self._books, since)))

    def job(self, job_id: str) -> Job | None:
        return None  # SAP finishes a write before it answers

    def jobs(self, operation: str) -> list[Job]:
        return []

    @well_formed()
    def prove_access(self, vendor_id: str) -> None:
        if vendors.supplier(self._books, vendor_id) is None:
            raise Unreadable(f"SAP no longer shows vendor {vendor_id}: check our rights.")
        self._prove_invoices()

    @well_formed()
    def obstacles(self, bill: Bill, own_draft: str | None = None) -> list[str]:
        try:
            plan.make(self._books, bill)
        except Obstacle as obstacle:
            return list(obstacle.args)
        return []

    @well_formed()
    def coding(self, bill: Bill, today: dt.date) -> Coding:
        try:
            planned = plan.make(self._books, bill)
        except Obstacle as obstacle:
            raise Unreadable(f"SAP changed while it was read. {obstacle.args[0]}") from None
        return planned.coding(today if self._books.settings.posting_date == "today" else bill.date)

    def _prove_invoices(self) -> None:
        """Without the right to a company code, SAP lists none of its invoices, and no error."""
        code = self._books.company.code
        where = odata.equal(CompanyCode=code)
        if not self._books.page(INVOICES, where, 1, select=",".join(INVOICES.keys))[0]:
            raise Unreadable(
                f"SAP shows no invoice at all in company code {code}: check our rights."
            )
