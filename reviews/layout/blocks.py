"""Address blocks: a name and the lines under it."""

import re
from itertools import islice, takewhile

from reviews.layout import names
from reviews.layout.labels import Label
from reviews.layout.printed import Printed
from reviews.layout.spans import Found, Span

SIDES = frozenset({"seller", "payee", "buyer", "consignee"})
ENDING = (SIDES - {"consignee"}) | {"invoice", "date", "invoice_title"}
LONGEST = 8  # lines
NAME = re.compile(r"(?:company|company name|name|nom|nombre|naam|nome|firma) ?: ?(?=\S)")
NAME_FOLLOWS = re.compile(r"^spett|\w (?:by|von|durch|par|por|da|door)$")  # as after "Sold by"


def is_headed_by(label: Label) -> bool:
    """A sentence that begins with "To" or "Client" is no heading."""
    if "payee" in label.roles:
        return True
    marked = label.heading or label.unknown.lstrip(" .").startswith(":")
    return label.begins and (marked or bool(NAME_FOLLOWS.search(label.span.folded)))


def after(printed: Printed, label: Label) -> list[Span]:
    if label.rest and not label.heading:
        return starting(printed, label.rest)
    right, under = label.beside(), label.grid.below(label.cell, 3.2)
    listed = not under or (printed.is_caption(under) and not _is_part_of_a_name(printed, under))
    near = right and right.left - label.cell.right < 5 * right.height and names.opening(right)
    start = right if listed or (near and ":" in label.cell.text) else under
    return starting(printed, start) if start else []


def starting(printed: Printed, start: Span) -> list[Span]:
    def belongs(cell: Span) -> bool:
        ends = printed.is_caption(cell) and printed.opening_roles(cell) & ENDING
        return cell not in printed.tabled and not ends

    grid = printed.grids[start.page]
    own = next((cell for cell in grid.level_with(start) if cell.overlaps(start)), start)
    below = islice(takewhile(belongs, grid.column(own)), LONGEST)
    return [start, *below, own]


def name_in(block: list[Span]) -> Found | None:
    """A person's name may come before the company's."""
    lines = (cell.after(m.end()) if (m := NAME.match(cell.folded)) else cell for cell in block[:-1])
    found = [names.opening(line) for line in islice(filter(None, lines), 3)]
    company = next((each for each in found if each and names.has_legal_form(each.value)), None)
    return company or next(iter(found), None)


def holds(cells: set[Span], span: Span) -> bool:
    """In one of the cells, or beside one that is only a label."""
    level = [c for c in cells if c.page == span.page and abs(c.y - span.y) < span.height / 2]
    labels = [cell for cell in level if not re.search(r"\d", cell.text)]
    beside = any(0 < span.left - cell.right < 6 * span.height for cell in labels)
    return beside or any(cell.overlaps(span) for cell in level)


def _is_part_of_a_name(printed: Printed, cell: Span) -> bool:
    return bool(printed.opening_roles(cell) & {"consignee", "other"}) and not cell.text.endswith(
        ":"
    )
