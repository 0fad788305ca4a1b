"""Draws the page from the stored truth, including what the API does not show yet."""

import sqlite3
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from functools import cache
from pathlib import Path

from django.template import Context, Engine, Template

from erpcontrol.sandbox import bills, faults, records
from erpcontrol.sandbox.books import Books
from erpcontrol.sandbox.messages import Json
from erpcontrol.sandbox.switches import Switches

NEWEST = 200


def render(books: Books, problem: str = "") -> str:
    counts = books.rows(
        """SELECT (SELECT count(*) FROM bills) AS stored, posts,
           (SELECT count(*) FROM deferred) AS deferred FROM state"""
    )[0]
    rows = books.rows("SELECT * FROM bills ORDER BY seq DESC LIMIT :limit", limit=NEWEST)
    context = {
        **dict(counts),
        "problem": problem,
        "bills": [_bill(replace(books, entity=row["entity"]), row) for row in rows],
        "down": books.switches.down,
        "switches": [_switch(name, value) for name, value in books.switches],
        "pending": [row | {"effect": faults.FAULTS[row["fault"]]} for row in faults.pending(books)],
        "faults": list(faults.FAULTS.items()),
    }
    # Localising would reach for Django's settings, which this process does not have.
    return _template().render(Context(context, use_l10n=False, use_tz=False))


@cache
def _template() -> Template:
    return Engine(dirs=[str(Path(__file__).parent)]).get_template("page.html")


def _bill(books: Books, row: sqlite3.Row) -> Json:
    bill = bills.shown(row)
    vendor = records.find(books, "vendor", row["vendor"])
    return bill | {
        "vendor_name": records.shown(vendor).get("name", "") if vendor else "",
        "total": _grouped(str(bill.get("total", ""))),
        "lagging": row["visible_at"] > books.now,
        "twin": not bill["void"] and _has_twin(books, row, bill["kind"]),
    }


def _has_twin(books: Books, row: sqlite3.Row, kind: str) -> bool:
    twin = books.row(
        """SELECT 1 FROM bills INDEXED BY bills_invoice WHERE entity = :entity
           AND invoice = :invoice AND vendor = :vendor AND seq != :seq
           AND json_extract(body, '$.kind') = :kind AND NOT json_extract(body, '$.void') LIMIT 1""",
        kind=kind,
        **{name: row[name] for name in ("invoice", "vendor", "seq")},
    )
    return twin is not None


def _grouped(amount: str) -> str:
    try:
        return f"{Decimal(amount):,f}"
    except InvalidOperation:  # a bill entered by hand is not checked
        return amount


def _switch(name: str, value: float | None) -> Json:
    return {
        "name": name,
        "help": Switches.model_fields[name].description,
        "is_box": isinstance(value, bool),
        "on": value is True,
        "value": "" if value is None else str(value).removesuffix(".0"),
    }
