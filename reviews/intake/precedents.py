"""How this vendor's approved invoices were entered, to suggest the same again."""

from collections import Counter
from dataclasses import dataclass, field

from ledger.erp.records import Vendor
from ledger.models import Entity
from reviews.intake.lookup import squashed
from reviews.models import Proposal, Status

RECENT = 30  # invoices
OFFERED = 3


@dataclass
class Precedents:
    accounts: dict[str, str] = field(default_factory=dict)  # most used first, with its last use
    by_description: dict[str, str] = field(default_factory=dict)
    currency: str = ""  # if they were all in one

    def for_line(self, description: str) -> list[tuple[str, str]]:
        same = self.by_description.get(squashed(description))
        return sorted(self.accounts.items(), key=lambda each: each[0] != same)[:OFFERED]


def precedents(entity: Entity, vendor: Vendor | None) -> Precedents:
    """Only what a reviewer approved: a slip in an open case must not spread."""
    if vendor is None:
        return Precedents()
    theirs = entity.cases.filter(
        vendor__in=[vendor.id, *entity.rules.aliases_of(vendor)], status=Status.APPROVED
    )
    latest = theirs.exclude(kind="void").order_by("-date", "-created_at")[:RECENT]
    approved = Proposal.objects.filter(digest__in=latest.values("digest"))
    invoices = list(approved.order_by("-created_at").values_list("invoice", flat=True))
    coded = [
        (line["account"], line.get("description", ""))
        for invoice in reversed(invoices)
        for line in invoice.get("lines", ())
        if line.get("account")
    ]
    last_use, uses = dict(coded), Counter(account for account, _ in reversed(coded))
    currencies = {invoice.get("currency", "") for invoice in invoices}
    return Precedents(
        {account: last_use[account] for account, _ in uses.most_common()},
        {squashed(words): account for account, words in coded if words},
        currencies.pop() if len(currencies) == 1 else "",
    )
