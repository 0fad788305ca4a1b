"""A document's pages, laid out and labelled, for the rules that look for each field."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from reviews.layout import figures, labels
from reviews.layout.figures import Figure
from reviews.layout.grid import Grid
from reviews.layout.labels import Label
from reviews.layout.spans import Span
from reviews.readers.reading import Page


class Printed:
    def __init__(self, pages: Sequence[Page]) -> None:
        self.grids = {page.number: Grid(page) for page in pages}
        self.cells = [cell for grid in self.grids.values() for row in grid.rows for cell in row]
        self.labels = [label for grid in self.grids.values() for label in labels.on(grid)]
        self.decimal = figures.decimal_mark(self.cells)
        self.tabled: set[Span] = set()  # the cells of the table of lines, once that is read
        self.notes: list[str] = []
        self._figures: dict[Span, list[Figure]] = {}
        self._by_cell: dict[Span, list[Label]] = defaultdict(list)
        for label in self.labels:
            self._by_cell[label.cell].append(label)

    def labelled(self, *roles: str) -> Iterator[Label]:
        """Outside the table of lines, whose headings and descriptions use the same words."""
        wanted = (label for label in self.labels if not label.roles.isdisjoint(roles))
        return (label for label in wanted if label.cell not in self.tabled)

    def labels_in(self, cell: Span) -> list[Label]:
        return self._by_cell.get(cell, [])

    def opening_roles(self, cell: Span) -> frozenset[str]:
        """Those of the label that the cell begins with, if it does."""
        first = self.labels_in(cell)[:1]
        begins = first and first[0].span.left - cell.left < cell.height * 1.5 and first[0].opens
        return first[0].roles if begins else frozenset()

    def is_caption(self, cell: Span) -> bool:
        """A label, alone or with its value. "Total Care Services" only begins like one."""
        roles = self.opening_roles(cell) - {"dated", "number"}
        return bool(roles and (self.labels_in(cell)[0].heading or re.search(r"[:\d]", cell.text)))

    def figures(self, cell: Span) -> list[Figure]:
        if cell not in self._figures:
            self._figures[cell] = list(figures.within(cell, self.decimal))
        return self._figures[cell]

    def figures_in(self, cells: Iterable[Span]) -> list[Figure]:
        return [figure for cell in cells for figure in self.figures(cell)]

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
