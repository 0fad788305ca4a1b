"""A run of text on a page, which can be cut anywhere and still knows where it is printed."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from reviews.layout.boxes import around
from reviews.readers.reading import Box, PageBox, Stated

ALIKE = {"°": "o", "№": "#", "ß": "s", "ł": "l", "ø": "o", "\u2019": "'"}
ALIKE |= dict.fromkeys("\u2212\u2010\u2011\u2012\u2013\u2014", "-")


def fold(text: str) -> str:
    """Without case or accents, and as long as before, so that positions carry over."""
    return text.lower() if text.isascii() else "".join(map(_folded, text))


def squash(text: str) -> str:
    return re.sub(r"[\W_]+", "", fold(unicodedata.normalize("NFKC", text)))


@cache
def _folded(letter: str) -> str:
    if letter in ALIKE or not letter.isalpha():
        return ALIKE.get(letter, letter)
    return unicodedata.normalize("NFKD", letter.lower())[0]


class Piece(NamedTuple):
    """A word or part of one. `box` is as printed; the rest is as if the page lay straight."""

    text: str
    box: Box
    left: float
    right: float
    y: float
    height: float

    def cut(self, start: int, end: int) -> "Piece":
        if (start, end) == (0, len(self.text)):
            return self
        shares = start / len(self.text), end / len(self.text)
        left, right = (self.left + (self.right - self.left) * share for share in shares)
        x0, top, x1, bottom = self.box
        if abs((x1 - x0) - (self.right - self.left)) < 0.02:  # not on a page that lies sideways
            x0, x1 = (round(x0 + (x1 - x0) * share, 2) for share in shares)
        return Piece(self.text[start:end], (x0, top, x1, bottom), left, right, self.y, self.height)


class Span:
    __slots__ = ("folded", "height", "left", "page", "pieces", "right", "text", "y")

    def __init__(self, page: int, pieces: Iterable[Piece]) -> None:
        self.page, self.pieces = page, tuple(pieces)
        self.text = " ".join(piece.text for piece in self.pieces)
        self.folded = fold(self.text)
        self.left = min(piece.left for piece in self.pieces)
        self.right = max(piece.right for piece in self.pieces)
        longest = max(self.pieces, key=lambda piece: len(piece.text))
        self.y, self.height = longest.y, longest.height

    def __repr__(self) -> str:
        return f"Span({self.text!r})"

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2

    @property
    def source(self) -> PageBox:
        return PageBox(self.page, around(piece.box for piece in self.pieces))

    def stated(self, value: str | Decimal | date | None = None) -> Stated:
        return Stated(self.text if value is None else value, (self.source,))

    def part(self, start: int, end: int) -> "Span":
        """There must be more than spaces between the two."""
        pieces, at = [], 0
        for piece in self.pieces:
            if at < end and start < at + len(piece.text):
                pieces.append(piece.cut(max(start - at, 0), min(end - at, len(piece.text))))
            at += len(piece.text) + 1
        return Span(self.page, pieces)

    def after(self, start: int) -> "Span | None":
        return self.part(start, len(self.text)) if self.text[start:].strip() else None

    def apart(self, other: "Span") -> float:
        """The gap across the page; negative where the two overlap."""
        return max(self.left, other.left) - min(self.right, other.right)

    def overlaps(self, other: "Span") -> bool:
        level = self.page == other.page and abs(self.y - other.y) < self.height / 2
        return level and self.apart(other) < -0.01


def joined(spans: Iterable[Span]) -> Span:
    parts = list(spans)
    return Span(parts[0].page, (piece for span in parts for piece in span.pieces))


@dataclass(frozen=True)
class Found:
    """A text that may be a field's value."""

    value: str
    span: Span

    @property
    def stated(self) -> Stated:
        return self.span.stated(self.value)


def distinct(found: Iterable[Found]) -> list[Found]:
    """The first of each that differs in more than case and punctuation."""
    first: dict[str, Found] = {}
    for each in found:
        first.setdefault(squash(each.value), each)
    return list(first.values())
