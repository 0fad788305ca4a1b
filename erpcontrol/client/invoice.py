"""What a caller sends. The server checks it; this side only keeps its digits whole."""

import datetime as dt
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Literal, Required
from uuid import UUID

from typing_extensions import TypedDict  # pydantic, and so a tool's schema, needs this one on 3.11

Number = Decimal | int | str


class Line(TypedDict, total=False):
    order: str | None
    order_line: str | None
    account: str | None
    description: str
    quantity: Required[Number]
    unit: str | None
    unit_price: Required[Number]
    price_per: Number
    discount: Number
    amount: Required[Number]


class Invoice(TypedDict, total=False):
    """total = lines + freight - discount + tax + rounding."""

    entity: Required[str]
    vendor: Required[str]
    kind: Literal["invoice", "credit_note"]
    invoice: Required[str]
    currency: Required[str]
    date: Required[dt.date | str]
    due_date: dt.date | str | None
    total: Required[Number]
    tax: Number
    freight: Number
    discount: Number
    rounding: Number
    bank_account: str | None
    lines: Required[Sequence[Line]]
    rationale: str
    revises: str | None
    after: Sequence[UUID | str]
    credits: UUID | str | None


def as_json(value: object, field: str = "") -> object:
    """Numbers, dates and ids become strings, which is how the API takes them."""
    match value:
        case None | bool() | str():
            return value
        case Decimal():
            return f"{value:f}"  # never 1E+3
        case float():
            raise TypeError(
                f"{field} is a float, which cannot hold an amount exactly. "
                'Give a Decimal or a string, such as "84.20".'
            )
        case dt.datetime():
            raise TypeError(f"{field} is a datetime, whose day depends on the zone. Give a date.")
        case int() | dt.date() | UUID():
            return str(value)
        case Mapping():
            return {key: as_json(it, f"{field}.{key}".lstrip(".")) for key, it in value.items()}
        case list() | tuple():
            return [as_json(it, f"{field}.{index}") for index, it in enumerate(value)]
    raise TypeError(f"{field or 'The body'} is of type {type(value).__name__}, which is not JSON.")
