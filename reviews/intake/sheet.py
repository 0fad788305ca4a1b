"""The proposal form's content, as typed. It is only ever text, so that nothing typed is lost."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import count, takewhile

from reviews.intake import numbers
from reviews.intake.reading import Fields

HEADER = (
    *("vendor", "orders", "kind", "invoice", "date", "due_date", "currency", "bank_account"),
    *("freight", "discount", "tax", "rounding", "total", "rationale"),
)
LINE = (
    *("description", "quantity", "unit", "unit_price", "price_per", "discount", "amount"),
    *("order", "order_line", "account"),
)


@dataclass
class Part:
    """The header, or one line."""

    typed: dict[str, str] = field(default_factory=dict)
    given: Fields = field(default_factory=dict)  # what the document or the last revision says
    origin: str = ""  # which prefilled line this is, whatever was added or removed around it
    source: str = ""  # where that line is in the document
    errors: dict[str, str] = field(default_factory=dict)
    suggested: str = ""  # on what grounds its vendor or order line was just filled in

    def __getitem__(self, name: str) -> str:
        if name not in HEADER and name not in LINE:  # so that templates go on to the attributes
            raise KeyError(name)
        return self.typed.get(name, "").strip()

    def says(self, name: str) -> str:
        return str(self.given.get(name, ""))

    @property
    def is_empty(self) -> bool:
        return not any(self[name] for name in self.typed)

    def number(self, name: str) -> Decimal:
        """A prefilled 1.275 was not typed, so its point is known to be a decimal point."""
        stated = self.given.get(name)
        if stated and isinstance(stated.value, Decimal) and self[name] == str(stated):
            return stated.value
        return numbers.parse(self[name])


@dataclass
class Sheet:
    header: Part = field(default_factory=Part)
    lines: list[Part] = field(default_factory=list)
    notes: tuple[str, ...] = ()

    @property
    def orders(self) -> list[str]:
        """Those listed in the header, then any other that a line names."""
        listed = [name.strip() for name in re.split("[,;]", self.header["orders"])]
        return list(filter(None, dict.fromkeys(listed + [line["order"] for line in self.lines])))

    def as_posted(self, data: Mapping[str, object]) -> "Sheet":
        """This prefilled sheet, as the person sent it back."""
        origins = {line.origin: line for line in self.lines}
        lines = []
        for index in takewhile(lambda index: f"lines-{index}-origin" in data, count()):
            was = origins.get(str(data[f"lines-{index}-origin"]), Part())
            lines.append(
                Part(_typed(data, f"lines-{index}-", LINE), was.given, was.origin, was.source)
            )
        return Sheet(Part(_typed(data, "", HEADER), self.header.given), lines, self.notes)


def _typed(data: Mapping[str, object], prefix: str, names: tuple[str, ...]) -> dict[str, str]:
    return {name: str(data.get(prefix + name, "")).replace("\r\n", "\n") for name in names}
