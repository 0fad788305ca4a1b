"""A sheet laid out for the page: each input with its label, its source and its error."""

from dataclasses import dataclass

from ledger.erp.records import OrderLine, order_lines
from reviews.intake.checking import NUMBERS
from reviews.intake.lookup import Found
from reviews.intake.reading import Source, Stated
from reviews.intake.sheet import HEADER, LINE, Part, Sheet

LABELS = {
    "invoice": "Invoice number",
    "rationale": "Note to the reviewer",
}
LISTS = {"order": "known-orders", "order_line": "known-order-lines"}


@dataclass(frozen=True)
class Box:
    field: str
    name: str
    label: str
    value: str
    error: str
    sources: list[list[str]]  # each in steps, so that a long path wraps between them
    stated: str  # what the sources say, where the box now holds something else
    is_number: bool
    choices: str  # a datalist's id


@dataclass(frozen=True)
class LineBoxes:
    part: Part
    boxes: list[Box]
    ordered: OrderLine | None
    has_orders: bool

    @property
    def unpaired(self) -> str:
        part = self.part
        if part.is_empty or part["account"] or not self.has_orders:
            return ""
        if part["order_line"]:
            return "Not a line of the orders shown. Look up again." if part["order"] else ""
        return "Choose an order line, or give an account."


def header_boxes(sheet: Sheet) -> dict[str, Box]:
    return {name: _box(sheet.header, "", name) for name in HEADER}


def named_vendor(sheet: Sheet) -> list[tuple[str, Stated, list[str]]]:
    """Who the document says that it is from."""
    labels = {"vendor_name": "Issued by", "vendor_tax_id": "Tax id"}
    given = [(label, sheet.header.given.get(name)) for name, label in labels.items()]
    return [(label, stated, _steps(stated.sources[0])) for label, stated in given if stated]


def line_boxes(sheet: Sheet, found: Found) -> list[LineBoxes]:
    known = order_lines(each.order for each in found.distinct_orders)
    ids = {name: each.order.id for name, each in found.orders.items()}
    return [
        LineBoxes(
            line,
            [_box(line, f"lines-{index}-", name) for name in LINE],
            known.get((ids.get(line["order"], line["order"]), line["order_line"])),
            has_orders=bool(known),
        )
        for index, line in enumerate(sheet.lines)
    ]


def _box(part: Part, prefix: str, field: str) -> Box:
    sources = part.given[field].sources if field in part.given else ()
    return Box(
        field=field,
        name=prefix + field,
        label=LABELS.get(field, field.replace("_", " ").capitalize()),
        value=part.typed.get(field, ""),
        error=part.errors.get(field, ""),
        sources=[_steps(source, part.source) for source in sources],
        stated=part.says(field) if sources and part[field] != part.says(field) else "",
        is_number=field in NUMBERS,
        choices=LISTS.get(field, ""),
    )


def _steps(source: Source, within: str = "") -> list[str]:
    return str(source).removeprefix(within and f"{within}/").split("/")
