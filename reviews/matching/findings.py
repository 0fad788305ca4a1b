"""What matching can notice, and how much each thing matters."""

from collections.abc import Iterable
from typing import Literal

from ledger.command import Verdict
from ledger.values import Value

Level = Literal["review", "hold"]

LEVELS: dict[str, Level] = {
    "price_variance": "review",
    "over_ordered": "review",
    "tax_variance": "review",
    "freight": "review",
    "no_order": "review",
    "possible_duplicate": "review",
    "bank_mismatch": "review",
    "void": "review",  # every void is one, so that approving it takes a reason
    "not_received": "hold",
    "credit_exceeds": "hold",
    "unit_mismatch": "hold",
    "arithmetic": "hold",
    "duplicate": "hold",
    "vendor_inactive": "hold",
    "order_closed": "hold",
    "vendor_mismatch": "hold",
    "currency_mismatch": "hold",
    "evidence_missing": "hold",
    "unwritable": "hold",  # the destination could not hold the bill as it is
    "not_undoable": "hold",  # the original bill cannot be voided or credited like this
}


class Finding(Value):
    code: str
    level: Level
    message: str
    line: int | None = None  # counted from 1
    twin: str | None = None  # "bill:ID" or "case:ID"


def finding(code: str, message: str, line: int | None = None, twin: str | None = None) -> Finding:
    return Finding(code=code, level=LEVELS[code], message=message, line=line, twin=twin)


def worst(findings: Iterable[Finding]) -> Verdict:
    levels = {finding.level for finding in findings}
    return "hold" if "hold" in levels else "review" if levels else "clean"
