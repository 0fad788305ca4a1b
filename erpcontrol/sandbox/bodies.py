"""The form that a POST's body must have. Whether its figures agree is not a plain ERP's concern."""

import datetime as dt
import json
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from erpcontrol.sandbox.messages import Json, Refusal, explain

Number = Annotated[str, Field(pattern=r"^-?[0-9]{1,40}(\.[0-9]{1,40})?$")]
Name = Annotated[str, Field(min_length=1)]


class Body(BaseModel):
    """A field that is not named here is kept as it came."""

    model_config = ConfigDict(strict=True, extra="allow")


class Line(Body):
    order: Name | None = None
    order_line: Name | None = None
    unit: str | None = None
    quantity: Number
    amount: Number


class Precondition(Body):
    type: Literal["vendor", "order"]
    id: Name
    version: str


class Marks(Body):
    operation: Name
    digest: Name


class Bill(Body):
    vendor: Name
    kind: Literal["invoice", "credit_note"] = "invoice"
    invoice: Name
    currency: Annotated[str, Field(pattern=r"^[A-Z]{3}$")]
    date: dt.date
    total: Number
    tax: Number = "0"
    freight: Number = "0"
    discount: Number = "0"
    rounding: Number = "0"
    lines: list[Line]
    write_key: Name
    operation: Name
    digest: Name
    preconditions: list[Precondition] = []


def parse(shape: type[Body], body: bytes) -> Json:
    """The body as it was sent, so that a read returns exactly what was written."""
    try:
        shape.model_validate_json(body)
    except ValidationError as problem:
        raise Refusal(422, "invalid", explain(problem)) from None
    return dict(json.loads(body))
