"""Three-way matching: plain functions from an invoice and its evidence to findings."""

from dataclasses import dataclass, replace

from ledger.command import Range, Verdict
from reviews.matching import amounts, parties, prices, quantities, twins
from reviews.matching.facts import Facts
from reviews.matching.findings import Finding, holds_first, worst
from reviews.matching.rows import Row, rows


@dataclass(frozen=True)
class Match:
    findings: list[Finding]
    rows: list[Row]
    ranges: list[Range]

    @property
    def verdict(self) -> Verdict:
        return worst(self.findings)


def match(facts: Facts) -> Match:
    facts = replace(facts, rules=facts.rules.for_vendor(facts.bill.vendor))
    lines = rows(facts)
    findings = [
        *parties.check(facts),
        *twins.check(facts),
        *quantities.check(facts, lines),
        *prices.check(facts, lines),
        *amounts.check(facts, lines),
    ]
    return Match(holds_first(findings), lines, quantities.ranges(facts, lines))
