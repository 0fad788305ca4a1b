"""One invoice's rows, read as the form would read them, with each problem at its cell."""

import datetime as dt
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from ledger.refusals import Refusal
from reviews.importing import columns
from reviews.importing.columns import LINE_DISCOUNT
from reviews.importing.grouping import KINDS
from reviews.importing.table import Row
from reviews.intake import checking
from reviews.intake.sheet import DATES, HEADER, LINE, MONEY, NUMBERS, Part, Sheet
from reviews.invoice import Invoice
from reviews.models.cases import folded
from reviews.readers import credits, dates, numbers
from reviews.readers.notation import Notation
from reviews.readers.reading import Fields, Reading, ReadLine, Stated, XmlPath, negated, number

SHORTENED = re.compile(r"[-+]?\d(?:[.,]\d+)?E[-+]\d{2,3}", re.IGNORECASE)
SPREADSHEET_ERROR = re.compile(r"#{3,}|#(?:N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!)")
NO_AMOUNT = re.compile(r"[$€£]?\s*-")  # the accounting format's zero
IDS = ("vendor", "invoice", "order", "order_line", "account")
PROSE = ("description", "rationale")
LOST_DIGITS = (
    "The spreadsheet shortened this number, and its digits are lost. "
    "Format the column as text, type it again and save."
)
SURPLUS = "More values than headings. A comma in a value, such as 1,200.00, needs quotes around it."


@dataclass(frozen=True)
class Problem:
    row: int
    field: str  # blank for the whole row
    text: str
    why: str

    @property
    def label(self) -> str:
        return columns.LABELS.get(self.field, "")


@dataclass
class Entry:
    rows: list[Row]
    invoice: Invoice | None = None  # None if there is any problem
    problems: list[Problem] = field(default_factory=list)
    notes: tuple[str, ...] = ()

    @property
    def first(self) -> Row:
        return self.rows[0]

    def mark(self, row: Row, name: str, why: str) -> None:
        self.invoice = None
        self.problems.append(Problem(row.number, name, row[name], why))


def read(rows: list[Row], entity: str, notations: Mapping[str, Notation]) -> Entry:
    entry = Entry(rows)
    header, places = _header(entry, notations)
    currency = str(header.get("currency", "")) or None
    lines = [dict(_cells(entry, row, columns.OF_A_LINE, notations, currency)) for row in rows]
    for row in rows:
        if row.surplus:
            entry.mark(row, "", SURPLUS)
    if str(header.pop("entity", entity)).casefold() != entity.casefold():
        entry.mark(places["entity"], "entity", f"This import is into {entity}.")
    _check(entry, _sheet(header, lines), entity, places)
    return entry


def _header(
    entry: Entry, notations: Mapping[str, Notation]
) -> tuple[dict[str, Stated], dict[str, Row]]:
    """Each value, and the row that first gives it."""
    values: dict[str, Stated] = {}
    places: dict[str, Row] = {}
    currency = next((row["currency"] for row in entry.rows if row["currency"]), None)
    for row in entry.rows:
        for name, stated in _cells(entry, row, columns.OF_AN_INVOICE, notations, currency):
            first, at = values.setdefault(name, stated), places.setdefault(name, row)
            if first != stated and str(first).casefold() != str(stated).casefold():
                why = f"Row {at.number} has “{at[name]}”. An invoice has one, for all its rows."
                entry.mark(row, name, why)
    return values, places


def _cells(
    entry: Entry,
    row: Row,
    names: tuple[str, ...],
    notations: Mapping[str, Notation],
    currency: str | None,
) -> Iterator[tuple[str, Stated]]:
    for name in filter(row.__getitem__, names):
        plain = "discount" if name == LINE_DISCOUNT else name
        try:
            yield plain, Stated(_value(plain, row[name], notations.get(name), currency), ())
        except ValueError as error:
            entry.mark(row, name, str(error))


def _value(
    name: str, text: str, notation: Notation | None, currency: str | None
) -> str | Decimal | dt.date:
    if SPREADSHEET_ERROR.fullmatch(text):
        raise ValueError("The spreadsheet saved an error here in place of a value.")
    if name not in PROSE and SHORTENED.fullmatch(text):
        raise ValueError(LOST_DIGITS)
    if notation and name in DATES:
        if re.fullmatch(r"\d{5}(?:[.,]\d+)?", text):  # days since 1900 or 1904, and nothing says
            raise ValueError("This is a spreadsheet's count of days. Format the column as dates.")
        return dates.parse(text, notation)
    if notation and name in MONEY:
        amount = "0" if NO_AMOUNT.fullmatch(text) else numbers.bare(text, currency)
        return numbers.parse(amount, notation)
    if notation and name in NUMBERS:
        return numbers.parse(text, notation)
    if name in IDS and re.fullmatch(r"\d+[.,]0", text):  # 123.0 would pass for another invoice
        raise ValueError(f"This was saved as a decimal. Format the column as text: {text[:-2]}.")
    if name == "kind" and folded(text) not in KINDS:
        raise ValueError("Write invoice or credit note, or leave it blank.")
    return KINDS[folded(text)] if name == "kind" else text


def _sheet(header: Fields, lines: list[dict[str, Stated]]) -> Sheet:
    read_lines = tuple(ReadLine(XmlPath(""), _one_sign(line)) for line in lines)
    reading = credits.made_positive(Reading(header, read_lines))
    parts = [Part.prefilled(line.fields, LINE) for line in reading.lines]
    sheet = Sheet(Part.prefilled(reading.fields, HEADER), parts, reading.notes)
    sheet.read_in(Notation())
    return sheet


def _one_sign(line: dict[str, Stated]) -> Fields:
    """Exports often give a return's sign on its amount alone."""
    quantity, price = line.get("quantity"), line.get("unit_price")
    if number(line.get("amount")) < 0 < min(number(quantity), number(price)):
        return line | {"quantity": negated(quantity) or line["quantity"]}
    return line


def _check(entry: Entry, sheet: Sheet, entity: str, places: Mapping[str, Row]) -> None:
    try:
        invoice = checking.invoice_from(sheet, {"entity": entity})
    except Refusal as refusal:
        _place(entry, sheet, places, str(refusal).removeprefix(checking.MARKED).strip())
    else:
        entry.invoice, entry.notes = None if entry.problems else invoice, sheet.notes


def _place(entry: Entry, sheet: Sheet, places: Mapping[str, Row], rest: str) -> None:
    """A cell that could not be read is not also reported as missing."""
    marked = {(problem.row, problem.field) for problem in entry.problems}
    for name, why in sheet.header.errors.items():
        if not any(name == field for _, field in marked):
            entry.mark(places.get(name, entry.first), name, why)
    for row, line in zip(entry.rows, sheet.lines, strict=True):
        if not any((row.number, name) in marked for name in columns.OF_A_LINE):
            for name, why in line.errors.items():
                entry.mark(row, LINE_DISCOUNT if name == "discount" else name, why)
    if rest and not entry.problems:
        entry.mark(entry.first, "", rest)
