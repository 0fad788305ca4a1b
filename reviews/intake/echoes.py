"""What was understood of a field, said back wherever a person could have meant something else."""

import datetime as dt
import re
from contextlib import suppress
from decimal import Decimal

from reviews.intake import sums
from reviews.intake.sheet import Part
from reviews.readers import dates

STALE = dt.timedelta(days=365)
PLAIN = re.compile(r"-?\d+(?:[.,](?:\d{1,2}|\d{4,}))?")  # reads the same to everyone


def echo(part: Part, name: str) -> str:
    if not part[name]:
        implied = sums.implied(part).get(name) if name in ("quantity", "amount") else None
        return "" if implied is None else f"= {figure(implied, part)}"
    with suppress(ValueError):
        match part.value(name):
            case dt.date() as day:
                return f"{day:%A} {dates.in_words(day)}"
            case Decimal() as number if not PLAIN.fullmatch(part[name]):
                return f"Read as {_beyond_doubt(number)}"
    return ""


def caution(part: Part, name: str) -> str:
    """A date that is allowed, and is usually a slip."""
    today = part.notation.today
    with suppress(ValueError):
        if name == "date" and today and part.day(name) > today:
            return f"In the future: here it is {dates.in_words(today)}."
        if name == "date" and today and part.day(name) < today - STALE:
            return "Over a year ago."
        if name == "due_date" and part.day(name) < part.day("date"):
            return "Before the invoice's date."
    return ""


def figure(number: Decimal, part: Part) -> str:
    """With the marks that this person uses."""
    text = f"{number:,f}"
    return text.translate(str.maketrans(",.", "\u202f,")) if part.notation.decimal == "," else text


def _beyond_doubt(number: Decimal) -> str:
    whole, _, fraction = f"{number:f}".partition(".")
    return f"{whole} point {fraction}" if len(fraction) == 3 else f"{number:f}"
