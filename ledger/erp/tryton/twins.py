"""The bills that make Tryton warn of a duplicate when this one is posted."""

import datetime as dt

from ledger.bill import Bill
from ledger.erp.records import ErpBill
from ledger.erp.tryton import bills
from ledger.erp.tryton.books import Books

WINDOW = dt.timedelta(days=60)  # Tryton's own, each way


def of(books: Books, bill: Bill, own_draft: str | None) -> list[ErpBill]:
    near = [["invoice_date", ">=", bill.date - WINDOW], ["invoice_date", "<=", bill.date + WINDOW]]
    domain = [
        ["party.code", "=", bill.vendor],
        ["reference", "=", bill.invoice],
        ["OR", ["invoice_date", "=", None], near],
    ]
    found = bills.records(books, bills.rows(books, domain))
    return [twin for twin in found if twin.id != own_draft]
