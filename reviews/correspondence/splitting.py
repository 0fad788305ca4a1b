"""Cutting a text into passages, each short enough to read at a glance and to cite."""

import re
import textwrap
from collections.abc import Iterator

from reviews.readers.reading import Page, Word

LONGEST = 700  # characters
SHORTEST = 60  # a greeting or a heading joins what follows it

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f\ud800-\udfff\ufeff\u202a-\u202e\u2066-\u2069]")
# A long line that stops in mid-sentence was broken by the page's edge or by a mail program.
_WRAPPED = re.compile(r"(?<=[^\n]{55})(?<![.!?:;])\n(?=\w)")
_AFTER_SENTENCE = re.compile(r"(?<=[.!?] )|(?<=[.!?]\n)")


def printable(text: str) -> str:
    """Without what a database refuses, or what would show words in another order than they have."""
    return _UNPRINTABLE.sub("", text)


def passages(text: str) -> list[str]:
    lines = "\n".join(" ".join(line.split()) for line in printable(text).splitlines())
    found = list[str]()
    for paragraph in filter(None, re.split(r"\n{2,}", _WRAPPED.sub(" ", lines).strip())):
        if found and len(found[-1]) < SHORTEST:
            paragraph = f"{found.pop()}\n{paragraph}"
        found += _cut(paragraph)
    return found


def text_of(page: Page) -> str:
    """A blank line stands wherever the page leaves about a line's room."""
    pairs = zip((None, *page.words), page.words, strict=False)
    return "".join(_between(before, word) + word.text for before, word in pairs)


def _between(before: Word | None, word: Word) -> str:
    if before is None:
        return ""
    (_, top, _, bottom), (_, next_top, _, next_bottom) = before.box, word.box
    if next_top < bottom and next_bottom > top and word.box[0] >= before.box[0]:
        return " "
    height = max(bottom - top, next_bottom - next_top)
    return "\n" if -height < next_top - bottom < height * 0.8 else "\n\n"


def _cut(paragraph: str) -> Iterator[str]:
    passage = ""
    for piece in _pieces(paragraph):
        if passage.strip() and len(passage + piece.rstrip()) > LONGEST:
            yield passage.strip()
            passage = ""
        passage += piece
    yield passage.strip()


def _pieces(paragraph: str) -> Iterator[str]:
    for sentence in _AFTER_SENTENCE.split(paragraph):
        if len(sentence) <= LONGEST:
            yield sentence
        else:
            yield from textwrap.wrap(
                sentence, LONGEST, replace_whitespace=False, drop_whitespace=False
            )
