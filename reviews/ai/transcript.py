"""Pages as rows of text, and as many of them as a model may be sent."""

from collections.abc import Sequence

from ledger.values import Json
from reviews.ai.asking import tokens
from reviews.readers.reading import Page, Word

MAX_PAGES = 10

Row = tuple[Word, ...]


def rows(page: Page) -> list[Row]:
    """Top to bottom. A word is in a row if its middle is level with the row's first word."""
    found: list[list[Word]] = []
    for word in sorted(page.words, key=_middle):
        if found and _middle(word) <= found[-1][0].box[3]:
            found[-1].append(word)
        else:
            found.append([word])
    return [tuple(sorted(row, key=lambda word: word.box[0])) for row in found]


def written(page: Page) -> Json:
    return {"page": page.number, "rows": [" ".join(w.text for w in row) for row in rows(page)]}


def within(pages: Sequence[Page], room: int) -> list[Page]:
    """Whole pages, in `room` tokens. The first and the last come first: they hold the header."""
    with_text = [page for page in pages if page.words]
    wanted = [*with_text[:1], *with_text[1:][-1:], *with_text[1:-1]]
    chosen = []
    for page in wanted[:MAX_PAGES]:
        if (size := tokens(written(page))) <= room:
            chosen.append(page)
            room -= size
    return sorted(chosen, key=lambda page: page.number)


def _middle(word: Word) -> float:
    return (word.box[1] + word.box[3]) / 2
