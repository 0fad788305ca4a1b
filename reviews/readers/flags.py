"""Finds words that a reviewer must see. They are shown and quoted, and change no value."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate

from reviews.readers import wordings
from reviews.readers.reading import Flag, FlagCode, Page, PageBox, Reading, Stated, number

MEANINGS: dict[FlagCode, str] = {
    "instructions": "It tries to instruct whoever reads it: “{}”. Only a reviewer decides.",
    "bank_change": (
        "It speaks of changed bank details: “{}”. Call the vendor on a number that you already had."
    ),
    "prepayment": "It speaks of a prepayment: “{}”. See that nothing is billed twice.",
}
MAX_OF_A_KIND = 3
SENTENCE = 25  # words quoted, at most, on either side of a match


def in_text(text: str) -> list[Flag]:
    return distinct(flag for flag, _ in _found(text.split()))


def in_stated(texts: Iterable[Stated]) -> list[Flag]:
    found = ((flag, each) for each in texts for flag in in_text(str(each)))
    return distinct(replace(flag, source=each.sources[0]) for flag, each in found)


def in_pages(pages: Iterable[Page]) -> list[Flag]:
    return distinct(
        replace(flag, source=_around(page, where))
        for page in pages
        for flag, where in _found([word.text for word in page.words])
    )


def of_prepayment(reading: Reading) -> list[Flag]:
    if not (prepaid := reading.fields.get("prepaid")) or not number(prepaid):
        return []
    amount = f"{reading.fields.get('currency', '')} {number(prepaid):,f}".strip()
    message = f"It says that {amount} is already paid. The total is the whole amount."
    return [Flag("prepayment", message, next(iter(prepaid.sources), None))]


def added(reading: Reading, *more: Flag) -> Reading:
    return replace(reading, flags=tuple(distinct([*reading.flags, *more])))


def distinct(flags: Iterable[Flag]) -> list[Flag]:
    """A footer on every page, or a thousand copies, must not bury the rest."""
    kept: dict[FlagCode, dict[str, Flag]] = {}
    for flag in flags:
        same = kept.setdefault(flag.code, {})
        if flag.code == "disagreement" or len(same) < MAX_OF_A_KIND:
            same.setdefault(flag.message, flag)
    return [flag for same in kept.values() for flag in same.values()]


def folded(word: str) -> str:
    """Without case, accents, ligatures, or the invisible characters that would hide a word."""
    letters = unicodedata.normalize("NFKD", word.casefold())
    kept = "".join(c for c in letters if unicodedata.category(c) not in {"Mn", "Cf"})
    return " ".join(re.sub("['\N{RIGHT SINGLE QUOTATION MARK}*_\"“”«»]", " ", kept).split())


@cache
def _patterns() -> dict[FlagCode, re.Pattern[str]]:
    lists = (wordings.INSTRUCTIONS, wordings.BANK_CHANGE, wordings.PREPAYMENT)
    patterns = (re.compile(rf"\b(?:{'|'.join(each)})\b") for each in lists)
    return dict(zip(MEANINGS, patterns, strict=True))


def _found(words: Sequence[str]) -> Iterator[tuple[Flag, slice]]:
    plain = [f"{each} " if (each := folded(word)) else "" for word in words]
    text, ends = "".join(plain), list(accumulate(map(len, plain)))
    for code, pattern in _patterns().items():
        for match in pattern.finditer(text):
            where = slice(bisect_right(ends, match.start()), bisect_right(ends, match.end()) + 1)
            sentence = _sentence(words, where)
            if not _is_harmless(code, match, plain[sentence.start : where.start]):
                quote = " ".join(words[sentence])
                yield Flag(code, MEANINGS[code].format(f"{quote:.400}".rstrip("."))), where


def _is_harmless(code: FlagCode, match: re.Match[str], before: list[str]) -> bool:
    if code == "prepayment":
        return bool(re.compile(wordings.NOTHING_PAID).match(match.string, match.end()))
    return code == "bank_change" and bool(
        re.search(wordings.DENIAL, "".join(before[-3:]) + match[0])
        or re.search(wordings.WARNING, "".join(before))
    )


def _sentence(words: Sequence[str], where: slice) -> slice:
    start, stop, ends = where.start, where.stop, (".", "!", "?")
    while start > max(0, where.start - SENTENCE) and not words[start - 1].endswith(ends):
        start -= 1
    while stop < min(len(words), where.stop + SENTENCE) and not words[stop - 1].endswith(ends):
        stop += 1
    return slice(start, stop)


def _around(page: Page, where: slice) -> PageBox:
    lefts, tops, rights, bottoms = zip(*(word.box for word in page.words[where]), strict=True)
    return PageBox(page.number, (min(lefts), min(tops), max(rights), max(bottoms)))
