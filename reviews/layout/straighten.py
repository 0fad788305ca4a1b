"""Where a page's words would stand had it been scanned upright and level."""

import cmath
import math
import re
from collections import Counter
from itertools import pairwise
from statistics import median

from reviews.layout.boxes import centre, turned
from reviews.layout.spans import Piece
from reviews.readers.reading import Page, Word

SKEWS = sorted((math.radians(step / 5) for step in range(-30, 31)), key=abs)
INVISIBLE = re.compile("[\u200b-\u200f\u2060\ufeff]")
LEADER = re.compile(r"[._·…=*-]{4,}|^\|$")


def pieces(page: Page) -> tuple[list[Piece], float]:
    """The words, and the height of the page as they are read."""
    quarters = _quarters(page.words)
    upright = [turned(word.box, (page.width, page.height), quarters) for word in page.words]
    found = [
        Piece(INVISIBLE.sub("", word.text), word.box, box[0], box[2], centre(box).imag, height)
        for word, box in zip(page.words, upright, strict=True)
        if (height := box[3] - box[1]) > 0
    ]
    found = [part for piece in found for part in _without_leaders(piece)]
    if found and (skew := _skew(found) if page.scanned else 0):
        found = [_levelled(piece, skew) for piece in found]
    return found, page.width if quarters % 2 else page.height


def _quarters(words: tuple[Word, ...]) -> int:
    """Neighbouring words follow each other in the direction of writing."""
    votes = Counter({0: 2})
    for first, second in pairwise(words):
        step = centre(second.box) - centre(first.box)
        width, height = first.box[2] - first.box[0], first.box[3] - first.box[1]
        if len(first.text) > 3 and (abs(step.real) > abs(step.imag)) == (width > height):
            across = min(abs(step.real), abs(step.imag))
            votes[-round(cmath.phase(step) / (math.pi / 2)) % 4] += across < min(width, height) / 2
    return votes.most_common(1)[0][0]


def _without_leaders(piece: Piece) -> list[Piece]:
    """Rows of dots lead the eye to a value, and bars draw a table. Neither is text."""
    blanked = LEADER.sub(lambda dots: " " * len(dots[0]), piece.text)
    return [piece.cut(*word.span()) for word in re.finditer(r"\S+", blanked)]


def _skew(found: list[Piece]) -> float:
    """The angle at which the words fall into the fewest rows."""
    band = median(piece.height for piece in found) / 3

    def crowding(skew: float) -> int:
        levels = [(p.y - (p.left + p.right) / 2 * math.tan(skew)) / band for p in found]
        bands = Counter(math.floor(level) + half for level in levels for half in (0, 1))
        return sum(count * count for count in bands.values())

    return max(SKEWS, key=crowding)


def _levelled(piece: Piece, skew: float) -> Piece:
    half = (piece.right - piece.left) / 2
    at = complex(piece.left + half, piece.y) * cmath.rect(1, -skew)
    height = max(piece.height - 2 * half * abs(math.sin(skew)), piece.height / 2)
    return piece._replace(left=at.real - half, right=at.real + half, y=at.imag, height=height)
