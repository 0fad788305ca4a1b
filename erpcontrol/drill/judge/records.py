"""All that the judge reads: the ERP's journal, and beside it what the ledger claimed."""

import datetime as dt
import hashlib
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal

from erpcontrol.drill.company import ENTITY, Company
from ledger.models import Breach, Entity, Event, Operation
from ledger.values import Json


@dataclass(frozen=True)
class Entry:
    """One version of one bill."""

    source: str  # client, hand, copy or overdue
    operation: str | None  # that the request named, whatever marks the bill has
    bill: Json

    @property
    def id(self) -> str:
        return str(self.bill["id"])

    @property
    def at(self) -> dt.datetime:
        return dt.datetime.fromisoformat(self.bill["changed_at"])

    @property
    def creates(self) -> bool:
        return bool(self.bill["version"] == "1")

    @property
    def discards(self) -> bool:
        return bool(self.bill["void"] and self.bill.get("draft"))

    @property
    def stands(self) -> bool:
        return not (self.bill["void"] or self.bill.get("draft"))

    def equals(self, operation: Operation, extra: int = 0) -> bool:
        """Whether it is the approved bill, with a total higher by `extra`."""
        approved, held = operation.stored_command["bill"], self.bill
        names = ("vendor", "kind", "invoice", "currency", "date")
        return (
            all(approved[name] == held[name] for name in names)
            and approved["total"] == (Decimal(held["total"]) - extra) * 100
            and [(x["order"], Decimal(x["quantity"]), x["amount"]) for x in approved["lines"]]
            == [
                (x["order"], Decimal(x["quantity"]), Decimal(x["amount"]) * 100)
                for x in held["lines"]
            ]
        )


class Records:
    def __init__(self, company: Company) -> None:
        self.received = company.received
        self.settle = Entity.objects.get(pk=ENTITY).destination.settle
        self.journal = [Entry(**entry) for entry in company.erp.journal()]
        self.faults = [(each["fault"], each["operation"]) for each in company.erp.faults_taken()]
        self.operations = {str(o.id): o for o in Operation.objects.order_by("created_at")}
        self.events = list(Event.objects.filter(chain=ENTITY).order_by("number"))
        self.breaches = list(Breach.objects.order_by("pk"))
        self.versions: dict[str, list[Entry]] = defaultdict(list)
        self.writes: dict[str | None, list[Entry]] = defaultdict(list)
        for entry in self.journal:
            self.versions[entry.id].append(entry)
            self.writes[entry.operation].append(entry)
        links = (event.data for event in self.events if event.name == "operation.linked")
        self._linked = {link["operation"]: link["erp_id"] for link in links}

    def bills_of(self, operation: Operation) -> list[list[Entry]]:
        """The versions of each bill that it made or was linked to, or that it was to void."""
        key = str(operation.id)
        ids = {entry.id for entry in self.writes[key] if entry.creates}
        if operation.kind == "void":
            ids.add(operation.stored_command["original"]["erp_id"])
        if key in self._linked:
            ids.add(self._linked[key])
        return [self.versions[bill] for bill in sorted(ids)]

    def trace(self) -> str:
        events = [(event.at, event.name, event.data) for event in self.events]
        return hashlib.sha256(repr([self.journal, events]).encode()).hexdigest()
