"""Fills in the vendor and order lines where only one fits. A person's own choice stays."""

import re
from collections import Counter, defaultdict
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise

from ledger.erp.records import LineKey
from reviews.intake.lookup import Found, squashed
from reviews.intake.prefill import CHARGE
from reviews.intake.sheet import Part, Sheet

REFERENCE, DESCRIPTION, FIGURES = "line reference", "description", "price and quantity"
ITEM, ABOVE = "item number", "the line above"
WORDING, PRICE = "wording", "price"  # hints: each alone proves nothing
LENGTH = "number of words"
SHORTEST_ITEM = 3
SHORTEST_IN_DIGITS = 5  # fewer may be a size, a count or a year
Clue = tuple[str, object]
Index = defaultdict[Clue, set[LineKey]]


def suggest(sheet: Sheet, found: Found) -> None:
    if found.likely:
        found.vendor, sheet.header.suggested = found.likely
        sheet.header.typed["vendor"], found.choices = found.vendor.id, []
    _pair(sheet.lines, found)
    for above, line in pairwise(sheet.lines):
        if line.origin == above.origin + CHARGE and above["order_line"] and _is_open(line):
            _fill(line, (above["order"], above["order_line"]), ABOVE)


def is_sure(line: Part) -> bool:
    """Enough for nobody to look. Suppliers number lines their own way, so a number alone is not."""
    return bool(line["order_line"]) and line.suggested != REFERENCE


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


def _index(found: Found) -> Index:
    index: Index = defaultdict(set)
    for each in found.distinct_orders:
        for line, received in each.lines:
            price = Fraction(line.unit_price) / Fraction(line.price_per)
            due = line.quantity, line.quantity - line.billed, (received or 0) - line.billed
            clues: list[Clue] = [(REFERENCE, line.id), (DESCRIPTION, squashed(line.description))]
            clues += [(FIGURES, (price, quantity)) for quantity in due if quantity > 0]
            clues += [(ITEM, code) for code in _codes(line.description)]
            words = _words(line.description)
            clues += [(PRICE, price), (LENGTH, len(words)), *((WORDING, word) for word in words)]
            for clue in clues:
                index[clue].add((each.order.id, line.id))
    return index


def _fit(line: Part, index: Index, found: Found) -> tuple[LineKey, list[str]] | None:
    """The one order line that every clue allows. Clues that disagree suggest nothing."""
    named = line["order"] or line.says("order")
    orders = {each.order.id for name, each in found.orders.items() if named in ("", name)}
    hits, hints = (
        {
            kind: keys
            for kind, found_by in group.items()
            if (keys := {key for key in found_by if key[0] in orders})
        }
        for group in (_clues(line, index), _hints(line, index))
    )
    if not hits and len(hints) == 2:
        hits, hints = hints, {}
    agreed = set.intersection(*hits.values()) if hits else set()
    for kind, keys in hints.items():
        if agreed & keys and (len(agreed) > 1 or list(hits) == [REFERENCE]):
            agreed, hits[kind] = agreed & keys, keys
    return (agreed.pop(), list(hits)) if len(agreed) == 1 else None


def _clues(line: Part, index: Index) -> dict[str, set[LineKey]]:
    items = [squashed(line.says(name)) for name in ("buyer_item", "item")]
    return {
        REFERENCE: index[REFERENCE, line.says("order_line")],
        ITEM: next(filter(None, (index[ITEM, item] for item in items)), set()),
        DESCRIPTION: index[DESCRIPTION, squashed(line["description"]) or None],
        FIGURES: index[FIGURES, _figures(line)],
    }


def _hints(line: Part, index: Index) -> dict[str, set[LineKey]]:
    """Alike in wording: all the words of one description are in the other."""
    words, figures = _words(line["description"]), _figures(line)
    shared = Counter(key for word in words for key in index[WORDING, word])
    alike = {key for key, n in shared.items() if n == len(words) or key in index[LENGTH, n]}
    return {PRICE: index[PRICE, figures and figures[0]], WORDING: alike}


def _figures(line: Part) -> tuple[Fraction, Decimal] | None:
    try:
        per = Fraction(line.number("price_per")) if line["price_per"] else 1
        return Fraction(line.number("unit_price")) / per, line.number("quantity")
    except (ValueError, ZeroDivisionError):
        return None


def _words(description: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", description.casefold()))


def _codes(description: str) -> set[str]:
    """An order line has no item number of its own, but its description often quotes one."""
    codes = map(squashed, re.split(r"[\s,;:()\[\]]+", description))
    return {
        code
        for code in codes
        if len(code) >= (SHORTEST_IN_DIGITS if code.isdigit() else SHORTEST_ITEM)
        and not code.isalpha()
    }
