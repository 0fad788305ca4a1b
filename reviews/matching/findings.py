"""One thing that matching noticed, and the worst of them."""

from collections.abc import Iterable, Set

from ledger.command import Verdict
from ledger.findings import LEVELS, Level
from ledger.values import Value


class Finding(Value):
    code: str
    level: Level
    message: str
    line: int | None = None  # counted from 1
    twin: str | None = None  # "bill:ID" or "case:ID"


def finding(code: str, message: str, line: int | None = None, twin: str | None = None) -> Finding:
    return Finding(code=code, level=LEVELS[code], message=message, line=line, twin=twin)


def holds_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: finding.level != "hold")


def worst(findings: Iterable[Finding]) -> Verdict:
    return verdict_of({finding.level for finding in findings})


def verdict_of(levels: Set[Level]) -> Verdict:
    return "hold" if "hold" in levels else "review" if levels else "clean"
