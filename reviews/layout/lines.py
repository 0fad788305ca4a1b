"""A table's entries as lines: their words beside their figures."""

import re
from collections import defaultdict
from itertools import groupby

from reviews.layout import references
from reviews.layout.columns import TEXTS, Column, Heading
from reviews.layout.entries import Entry
from reviews.layout.grid import Row
from reviews.layout.printed import Printed
from reviews.layout.spans import Span, distinct, joined
from reviews.layout.tables import Table
from reviews.readers.reading import ReadLine, Stated, present

# An item's number set before its description: "[FURN_7777] Office chair".
BRACKETED = re.compile(r"\[([^\s\]]+)\] (?=\S)")
REFERENCE = re.compile(r"\S*\d\S*")
UNIT = re.compile(r" ?([^\W\d_][^\s]{0,11})(?: |$)")


def read(printed: Printed, tables: list[Table], by_order: bool) -> list[ReadLine]:
    """With `by_order`, each line takes the order that is named in it or last named above it."""
    lines, order = [], None
    for table in tables:
        for entry in table.entries:
            fields = entry.priced.fields() | _texts(printed, table.heading, entry)
            if by_order and not fields.get("order"):
                order = _order(printed, [*entry.captions, entry.row]) or order
                fields["order"] = order
            source = joined(cell for row in entry.rows for cell in row).source
            lines.append(ReadLine(source, present(**fields)))
    return lines


def _texts(printed: Printed, heading: Heading, entry: Entry) -> dict[str, Stated | None]:
    held: dict[str, list[Span]] = defaultdict(list)
    for row in entry.rows:
        if row is not entry.row and "order" in printed.opening_roles(row[0]):
            continue  # it heads the lines that follow
        for cell in row:
            for role, span in _placed(heading, entry, cell):
                if role == "item" and held[role] and "description" not in heading.roles:
                    role = "description"  # under the item's number, in its column
                if role == "description" or row is entry.row or not held[role]:
                    held[role].append(span)
    texts = {role: joined(spans) for role, spans in held.items() if spans}
    description, item = texts.get("description"), texts.get("item")
    if item and not description and len(item.pieces) > 1:
        description, item = item, None
    if description and not item and (match := BRACKETED.match(description.text)):
        item, description = description.part(*match.span(1)), description.after(match.end())
    found = {"description": description, "item": item, "unit": _unit(entry) or texts.get("unit")}
    for role in ("order", "order_line"):
        if role in texts and REFERENCE.fullmatch(texts[role].text):
            found[role] = texts[role]
    return {name: span.stated() for name, span in found.items() if span}


def _placed(heading: Heading, entry: Entry, cell: Span) -> list[tuple[str, Span]]:
    """The cell's words that are none of the line's figures, under the role of their column."""
    priced = entry.priced
    used = [f.span for f in (priced.amount, priced.quantity, priced.unit_price) if f]
    used += filter(None, [_unit(entry)])
    words = [Span(cell.page, [piece]) for piece in cell.pieces]
    runs = groupby(words, key=lambda word: any(span.overlaps(word) for span in used))
    spans, placed = [joined(run) for taken, run in runs if not taken], []
    if not heading.columns:
        return [("description", span) for span in spans if re.search(r"[a-z]{3}", span.folded)]
    for span in spans:
        column = _column(heading, span)
        start = _start_of_description(heading, column, span)
        if start:
            placed.append((column.role, Span(span.page, span.pieces[:start])))
            placed.append(("description", Span(span.page, span.pieces[start:])))
        else:
            placed.append((column.role, span))
    return placed


def _column(heading: Heading, span: Span) -> Column:
    """Text is set to the left, often well before a centred heading begins."""
    column = heading.nearest(Span(span.page, span.pieces[:1]))
    wordy = sum(map(str.isalpha, span.text)) > 3 and not re.search(r"\d", span.pieces[0].text)
    for each in heading.columns:
        loose = column.span.apart(span) > 0 or column.role not in TEXTS
        if each.role == "description" and wordy and loose and heading.may_hold(each, span):
            return each
    return column


def _start_of_description(heading: Heading, column: Column, span: Span) -> int:
    """A long item number may leave no gap before the description."""
    texts = [each.span for each in heading.columns if each.role == "description"]
    runs_on = texts and column.span.left < texts[0].left < span.right
    return 1 if runs_on and column.role != "description" and len(span.pieces) > 1 else 0


def _unit(entry: Entry) -> Span | None:
    """The word that follows the quantity in its cell."""
    quantity = entry.priced.quantity
    for cell in entry.row:
        if quantity and cell.overlaps(quantity.span):
            match = UNIT.match(cell.text, quantity.end)
            if match and not re.search(r"[^\W\d]{2}", cell.text[match.end() :]) and match[1] != "x":
                return cell.part(*match.span(1))
    return None


def _order(printed: Printed, rows: list[Row]) -> Stated | None:
    cells = [cell for row in rows for cell in row]
    labels = [label for cell in cells for label in printed.labels_in(cell) if label.rest]
    named = [references.after(label) for label in labels if "order" in label.roles]
    found = distinct(filter(None, named)) or [f for c in cells for f in references.like_orders(c)]
    return found[-1].stated if found else None
