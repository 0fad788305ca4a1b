"""Arithmetic on boxes."""

from collections.abc import Iterable

from reviews.readers.reading import Box


def around(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def turned(box: Box, size: tuple[float, float], quarters: int) -> Box:
    """Where a box lands when its page, of this size, is turned clockwise."""
    (left, top, right, bottom), (width, height) = box, size
    for _ in range(quarters % 4):
        left, top, right, bottom = height - bottom, left, height - top, right
        width, height = height, width
    return round(left, 2), round(top, 2), round(right, 2), round(bottom, 2)


def centre(box: Box) -> complex:
    """As a complex number, so that turning it is a multiplication."""
    return complex(box[0] + box[2], box[1] + box[3]) / 2
