"""A proposal's lines, as the case page sets them beside their order lines."""

from dataclasses import dataclass

from ledger import money
from ledger.bill import Line
from ledger.values import Json
from reviews.matching.prices import percent
from reviews.models import Proposal


@dataclass(frozen=True)
class ShownLine:
    line: Line
    order: Json  # `Row.as_json`; empty without an order line
    variance: str
    ratio: str
    codes: set[str]


def shown_lines(proposal: Proposal) -> list[ShownLine]:
    bill = proposal.command.bill
    codes: dict[int, set[str]] = {}
    for finding in proposal.findings:
        codes.setdefault(finding.get("line", 0), set()).add(finding["code"])
    return [
        ShownLine(line, row, *_variance(row, bill.currency), codes.get(number, set()))
        for number, (line, row) in enumerate(zip(bill.lines, proposal.rows, strict=False), 1)
    ]


def _variance(row: Json, currency: str) -> tuple[str, str]:
    if row.get("expected") is None:
        return "", ""
    variance, expected = int(row["variance"]), int(row["expected"])
    amount = ("+" if variance > 0 else "") + money.figure(variance, currency)
    return amount, percent(variance, expected) if variance and expected else ""
