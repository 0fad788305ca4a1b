"""Fills in the vendor and order lines where only one fits. A person's own choice stays."""

from collections import Counter, defaultdict
from fractions import Fraction

from ledger.erp.records import LineKey
from reviews.intake.lookup import Found, squashed
from reviews.intake.prefill import CHARGE
from reviews.intake.sheet import Part, Sheet

REFERENCE, DESCRIPTION, FIGURES = "line reference", "description", "price and quantity"
Clue = tuple[str, object]


def suggest(sheet: Sheet, found: Found) -> None:
    if found.likely:
        found.vendor, sheet.header.suggested = found.likely
        sheet.header.typed["vendor"], found.choices = found.vendor.id, []
    _pair(sheet.lines, found)
    for above, line in zip(sheet.lines, sheet.lines[1:], strict=False):
        if line.origin == above.origin + CHARGE and above["order_line"] and _is_open(line):
            _fill(line, (above["order"], above["order_line"]), "the line above")


def _pair(lines: list[Part], found: Found) -> None:
    index = _index(found)
    fits = [(line, *fit) for line in lines if _is_open(line) and (fit := _fit(line, index, found))]
    claims = Counter(key for _, key, _ in fits)
    claims.update((line["order"], line["order_line"]) for line in lines)
    for line, key, grounds in fits:
        # Two lines may bill one order line, but only the supplier's own word shows that they do.
        if claims[key] == 1 or REFERENCE in grounds:
            _fill(line, key, ", ".join(grounds))


def _is_open(line: Part) -> bool:
    return not (line["order_line"] or line["account"])


def _fill(line: Part, key: LineKey, grounds: str) -> None:
    line.typed["order"], line.typed["order_line"] = key
    line.suggested = grounds


def _index(found: Found) -> dict[Clue, set[LineKey]]:
    index: dict[Clue, set[LineKey]] = defaultdict(set)
    for each in found.distinct_orders:
        for line, received in each.lines:
            price = Fraction(line.unit_price) / Fraction(line.price_per)
            due = line.quantity, line.quantity - line.billed, (received or 0) - line.billed
            clues: list[Clue] = [(REFERENCE, line.id), (DESCRIPTION, squashed(line.description))]
            clues += [(FIGURES, (price, quantity)) for quantity in due if quantity > 0]
            for clue in clues:
                index[clue].add((each.order.id, line.id))
    return index


def _fit(
    line: Part, index: dict[Clue, set[LineKey]], found: Found
) -> tuple[LineKey, list[str]] | None:
    """The one order line that every clue allows. Clues that disagree suggest nothing."""
    named = line["order"] or line.says("order")
    orders = {each.order.id for name, each in found.orders.items() if named in ("", name)}
    hits = {
        kind: keys
        for kind, value in _clues(line)
        if value and (keys := {key for key in index.get((kind, value), ()) if key[0] in orders})
    }
    agreed = set.intersection(*hits.values()) if hits else set()
    return (agreed.pop(), list(hits)) if len(agreed) == 1 else None


def _clues(line: Part) -> list[Clue]:
    clues: list[Clue] = [
        (REFERENCE, line.says("order_line")),
        (DESCRIPTION, squashed(line["description"])),
    ]
    try:
        per = Fraction(line.number("price_per")) if line["price_per"] else 1
        figures = Fraction(line.number("unit_price")) / per, line.number("quantity")
    except (ValueError, ZeroDivisionError):
        return clues
    return [*clues, (FIGURES, figures)]
