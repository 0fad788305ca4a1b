"""What one run knows so far, and what its checks work with."""

import itertools
import secrets
from decimal import Decimal

from ledger.bill import Bill
from ledger.contract import specimens
from ledger.contract.asking import Admin, Request
from ledger.contract.outcomes import NotTried
from ledger.contract.plan import Plan
from ledger.contract.results import Measured
from ledger.contract.sending import Sender
from ledger.contract.specimens import Specimen
from ledger.contract.waiting import Waiter
from ledger.erp.records import ErpBill
from ledger.pins import pins


class Trial:
    def __init__(self, plan: Plan, admin: Admin, actor: str) -> None:
        self.plan, self.admin, self.reader = plan, admin, plan.entity.reader()
        self.send = Sender(plan, actor)
        self.wait = Waiter(plan.settings, admin, self.send)
        self.check = ""  # the one that is running
        self.measured = Measured()
        self.advice: list[str] = []
        self.changes: list[str] = []
        self.tag = f"CT{secrets.token_hex(3).upper()}"  # in every number, so no two runs collide
        self._count = itertools.count(1)

    def establish(self, **facts: object) -> None:
        self.measured = self.measured.model_copy(update=facts)

    def ask(self, request: Request) -> str:
        if (answer := self.admin.ask(request)) is None:
            raise NotTried(f"Skipped: {request.words}")
        return answer

    def number(self) -> str:
        return f"{self.tag}-{next(self._count)}"

    def bill(self, number: str = "") -> Bill:
        return specimens.one_unit(
            self.plan, self.plan.order, self.plan.line, number or self.number()
        )

    def prepare(self, bill: Bill, write_key: str = "") -> Specimen:
        return specimens.prepare(self.plan, self.reader, self.check, bill, write_key)

    def look_up(self, specimen: Specimen) -> list[ErpBill]:
        return specimen.keep(self.reader.bills_marked(specimen.write.write_key))

    def read(self, specimen: Specimen, erp_id: str) -> ErpBill | None:
        return next(iter(specimen.keep([self.reader.bill(erp_id)])), None)

    def billed(self, bill: Bill) -> Decimal:
        return specimens.order_line(self.reader, bill)[1].billed

    def pins(self) -> list[str]:
        """Their versions, if a bill on the run's order were proposed now."""
        bill = self.bill(self.tag)
        vendor = self.reader.vendor(bill.vendor)
        order, _ = specimens.order_line(self.reader, bill)
        return [pin.version for pin in pins(bill, vendor, [order])]
