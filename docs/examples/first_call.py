"""The client alone: propose an invoice twice, get one case, and wait for its bill."""

import datetime as dt
import os
from decimal import Decimal

from erpcontrol.client import Client, Invoice

url = os.environ.get("ERPCONTROL_URL", "http://127.0.0.1:8000")
fee = Decimal("185.00")
invoice: Invoice = {
    "entity": "US01",
    "vendor": "V056",
    "invoice": "PFS-3001",
    "currency": "USD",
    "date": dt.date(2026, 9, 1),
    "total": fee,
    "lines": [{"account": "6420", "quantity": 1, "unit_price": fee, "amount": fee}],
    "rationale": "A call-out for a broken window. Nobody raised an order.",
}

with Client(url, os.environ["ERPCONTROL_TOKEN"]) as client:
    proposal = client.propose(invoice)
    again = client.propose(invoice)  # as after a time-out, or a crash
    print("Proposed twice. One case:", again.case == proposal.case)
    print("Review it at", proposal.url)

    proposal = client.wait(proposal, timeout=600)
    print(f"Bill {proposal.operation.erp_id} is in the ERP." if proposal.written else proposal.next)
