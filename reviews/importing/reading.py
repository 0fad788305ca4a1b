"""All that a file says, before the ERP or the cases are consulted."""

from collections.abc import Mapping
from dataclasses import dataclass

from reviews.importing import entries, grouping, settling, table
from reviews.readers.notation import Notation


@dataclass(frozen=True)
class Contents:
    headings: dict[str, str]
    entries: list[entries.Entry]  # none until every question is answered
    questions: list[settling.Question]
    notes: list[str]


def read(
    content: bytes, encoding: str, entity: str, answers: Mapping[str, str], base: Notation
) -> Contents:
    whole = table.read(content, encoding)
    sums = [row.number for row in whole.rows if grouping.is_a_sum(row)]
    groups = grouping.groups([row for row in whole.rows if not grouping.is_a_sum(row)])
    settled = settling.settle(whole, answers, base)
    notes = [*settled.grounds]
    if whole.unread:
        notes.append(f"Columns that are not read: {', '.join(whole.unread)}.")
    if sums:
        notes.append(f"Left out as the spreadsheet's own sums: row {', '.join(map(str, sums))}.")
    found = (
        [] if settled.unanswered else [entries.read(g, entity, settled.notations) for g in groups]
    )
    return Contents(whole.headings, found, list(settled.questions.values()), notes)
