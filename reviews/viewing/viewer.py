"""A document as a page shows it: its own pages with boxes, or for XML a readable rendering."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from ledger.bill import Bill
from reviews.inbox.readings import reading_of
from reviews.models import Document
from reviews.readers.reading import Fields, Page, Reading, Stated, XmlPath
from reviews.viewing.marks import LABELS, Mark, line_keys, marks

SUMS = ("freight", "discount", "tax", "total", "rounding", "prepaid")
MARGIN = 0.003  # around a box, as a share of the page's width


@dataclass(frozen=True)
class Frame:
    mark: Mark
    rectangle: tuple[str, ...]  # left, top, width and height


@dataclass(frozen=True)
class Sheet:
    number: int
    width: int
    height: int
    frames: list[Frame]


@dataclass(frozen=True)
class Cell:
    key: str
    label: str
    text: str
    path: str


@dataclass(frozen=True)
class Viewer:
    document: Document
    reading: Reading
    differing: list[Mark]
    sheets: list[Sheet]
    cells: Mapping[str, Cell]
    rows: list[tuple[str, Mapping[str, Cell]]]

    @property
    def head(self) -> list[Cell]:
        return [self.cells[key] for key in LABELS if key in self.cells.keys() - {"invoice", *SUMS}]

    @property
    def foot(self) -> list[Cell]:
        return [self.cells[key] for key in SUMS if key in self.cells]


def viewer(document: Document | None, bill: Bill | None = None) -> Viewer | None:
    """None while it has not been read, if it cannot be, and once it is purged."""
    if document is None or (reading := reading_of(document)) is None:
        return None
    found = marks(reading, bill)
    lines = () if reading.pages else zip(line_keys(reading, bill), reading.lines, strict=True)
    return Viewer(
        document,
        reading,
        differing=[mark for mark in found if mark.differs],
        sheets=_sheets(reading.pages, found),
        cells=_cells(reading.fields),
        rows=[(key, _cells(line.fields)) for key, line in lines],
    )


def _sheets(pages: Sequence[Page], found: Sequence[Mark]) -> list[Sheet]:
    margins = {page.number: page.width * MARGIN for page in pages}
    frames: dict[int, list[Frame]] = defaultdict(list)
    for mark in found:
        for place in mark.boxes:
            (left, top, right, bottom), m = place.box, margins.get(place.page, 0)
            sides = (left - m, top - m, right - left + 2 * m, bottom - top + 2 * m)
            frames[place.page].append(Frame(mark, tuple(f"{side:.1f}" for side in sides)))
    return [Sheet(p.number, round(p.width), round(p.height), frames[p.number]) for p in pages]


def _cells(fields: Fields) -> dict[str, Cell]:
    return {key: Cell(key, LABELS.get(key, ""), *_shown(stated)) for key, stated in fields.items()}


def _shown(stated: Stated) -> tuple[str, str]:
    text = f"{stated.value:,f}" if isinstance(stated.value, Decimal) else str(stated)
    return text, " + ".join(str(each) for each in stated.sources if isinstance(each, XmlPath))
