"""A model's value counts only if it stands on the page that it cites, and can mean one thing."""

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from ledger import money
from reviews import layout
from reviews.ai import transcript
from reviews.ai.questions import CitedLine
from reviews.layout.boxes import around
from reviews.readers import dates, numbers
from reviews.readers.notation import Notation
from reviews.readers.reading import Page, PageBox, ReadLine, Stated, Word, present

DATES = {"date", "due_date"}
AMOUNTS = {"total", "tax", "quantity", "unit_price", "amount"}
SIGNS = {"€": "EUR", "£": "GBP", "₹": "INR"}  # $ and ¥ each stand for several currencies
IN_FIGURES = re.compile(r"(?<!\d)\d{1,4} ?[-./] ?\d{1,2} ?[-./] ?\d{1,4}")
WITH_CENTS = re.compile(r"(?<![\d.,])\d+(?:[.,]\d{3})*([.,])\d\d(?![\d.,])")
NEGATIVE = re.compile(r"(?<![,.])[-\u2212\u2013]|\(.*\)")  # but "12,-" is twelve
LONGEST = 200  # characters
NEAR = 2  # rows between a line's figures and its description


@dataclass(frozen=True)
class Checker:
    """Against the pages that the model was sent."""

    pages: Sequence[Page]
    model: str
    notation: Notation

    def value(self, name: str, printed: str, page: int) -> Stated | None:
        try:
            value = _meaning(name, " ".join(printed.split()), self.notation)
        except ValueError:
            return None
        source = layout.supports(self.pages, value, page)
        if not (source and _means_only(name, value, self._printed_at(source))):
            return None
        return Stated(value, (source,), suggested_by=self.model)

    def lines(self, cited: Sequence[CitedLine]) -> list[ReadLine]:
        """A "1" is on every page, so a line's figures must share a row, and a row serves once."""
        rows = {page.number: transcript.rows(page) for page in self.pages}
        taken: dict[tuple[int, int], ReadLine] = {}
        for line in cited:
            on_page = rows.get(line.page, [])
            for at in range(len(on_page)):
                if (line.page, at) not in taken and (found := self._line(line, on_page, at)):
                    taken[line.page, at] = found
                    break
        return [taken[place] for place in sorted(taken)]

    def _line(self, line: CitedLine, rows: list[transcript.Row], at: int) -> ReadLine | None:
        if _digits(line.amount).strip("0") not in _digits("".join(w.text for w in rows[at])):
            return None  # most rows, at little cost
        in_row, figures = self._narrowed(rows[at]), {}
        for name in ("amount", "quantity", "unit_price"):
            if (printed := getattr(line, name)).strip() or name == "amount":
                figures[name] = in_row.value(name, printed, line.page)
                if not figures[name]:
                    return None
        near = [word for row in rows[max(at - NEAR, 0) : at + NEAR + 1] for word in row]
        words = ("description", line.description, line.page)
        if not (description := in_row.value(*words) or self._narrowed(near).value(*words)):
            return None
        source = PageBox(line.page, around(word.box for word in rows[at]))
        return ReadLine(source, present(description=description, **figures))

    def _narrowed(self, words: Sequence[Word]) -> "Checker":
        return replace(self, pages=[replace(page, words=tuple(words)) for page in self.pages])

    def _printed_at(self, source: PageBox) -> str:
        left, top, right, bottom = source.box
        return " ".join(
            word.text
            for page in self.pages
            if page.number == source.page
            for word in page.words
            if word.box[0] < right and word.box[2] > left
            if top <= (word.box[1] + word.box[3]) / 2 <= bottom
        )


def notation_of(pages: Sequence[Page]) -> Notation:
    """1,250 is a thousand and more where every amount with cents has a point before them."""
    marks = {mark for p in pages for word in p.words for mark in WITH_CENTS.findall(word.text)}
    if len(marks) != 1:
        return Notation()
    mark = marks.pop()
    return Notation(decimal=mark, thousands=numbers.OTHER_MARK[mark])


def _meaning(name: str, printed: str, notation: Notation) -> str | Decimal | dt.date:
    if not 0 < len(printed) <= LONGEST or not printed.isprintable():
        raise ValueError(printed)
    if name in DATES:
        return dates.parse(printed)
    if name in AMOUNTS:
        return numbers.parse(numbers.bare(printed, None), notation)
    if name == "currency":
        code = SIGNS.get(printed, printed.upper())
        money.decimals(code)
        return code
    return printed


def _means_only(name: str, value: str | Decimal | dt.date, printed: str) -> bool:
    """A model may have rewritten 03/04/2026 as 2026-03-04, $ as USD, or -5.00 as 5.00."""
    if isinstance(value, dt.date):
        found = IN_FIGURES.findall(printed) or [printed]
        return all(len(set(dates.readings(date).values())) <= 1 for date in found)
    if isinstance(value, Decimal):
        return (value < 0) == bool(NEGATIVE.search(printed))
    if name == "currency":
        return value in printed.upper() or value in map(SIGNS.get, printed)
    return True


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)
