"""Amounts and quantities as people type them. The digits after the decimal mark are all kept."""

import re
from decimal import Decimal

MINUSES = str.maketrans("\u2212\u2010\u2011\u2012\u2013\u2014", "------", "\u200b\u200e\u200f")
# Threes, or India's twos before a last three. A grouped number never starts with a zero.
GROUPED = r"[1-9]\d{0,2}(?P<by>[ ,.'\u2019])(?:(?:\d{3}(?P=by))*|(?:\d\d(?P=by))+)\d{3}"
NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<whole>\d*|{GROUPED})(?:(?P<mark>[.,])(?P<fraction>\d+))?", re.ASCII
)
AMBIGUOUS = re.compile(r"(?P<sign>[-+]?) ?(?P<whole>[1-9]\d{0,2})[.,](?P<rest>\d{3})", re.ASCII)


def parse(typed: str) -> Decimal:
    text = " ".join(typed.translate(MINUSES).split())
    if parts := AMBIGUOUS.fullmatch(text):
        sign, whole, rest = parts.groups()
        raise ValueError(
            f"“{text}” is ambiguous: the mark may set off thousands or decimals. "
            f"Write {sign}{whole}{rest} for thousands, or {sign}0{whole}.{rest} for decimals."
        )
    parts = NUMBER.fullmatch(text)
    if not parts or not (parts["whole"] or parts["mark"]) or _one_mark_for_both(parts):
        raise ValueError("Not a number. Write it like 1234.56, 1,234.56 or 1.234,56.")
    whole = re.sub(r"\D", "", parts["whole"]) or "0"
    return Decimal(f"{parts['sign']}{whole}.{parts['fraction'] or ''}")


def _one_mark_for_both(parts: re.Match[str]) -> bool:
    return parts["mark"] is not None and parts["mark"] == parts["by"]
