"""Vendors, orders and receipts."""

import json
import sqlite3
from collections.abc import Iterable
from decimal import Decimal
from typing import Literal

from erpcontrol.sandbox.books import Books
from erpcontrol.sandbox.database import dump
from erpcontrol.sandbox.messages import Json

Type = Literal["vendor", "order", "receipt"]


def put(books: Books, type: Type, record: Json) -> None:
    before = find(books, type, record["id"])
    books.rows(
        """INSERT INTO records (entity, type, id, version, lookup, body)
           VALUES (:entity, :type, :id, 1, :lookup, :body)
           ON CONFLICT DO UPDATE SET version = version + 1, lookup = :lookup, body = :body""",
        type=type,
        id=record["id"],
        lookup=_lookup(type, record),
        body=dump(record),
    )
    if type == "receipt":  # one that moved to another order touches both
        touch_orders(books, [record["order"], *([before["lookup"]] if before else [])])


def find(books: Books, type: Type, record_id: str) -> sqlite3.Row | None:
    return books.row(
        "SELECT * FROM records WHERE entity = :entity AND type = :type AND id = :id",
        type=type,
        id=record_id,
    )


def touch_orders(books: Books, order_ids: Iterable[str]) -> None:
    for order_id in set(order_ids):
        books.rows(
            """UPDATE records SET version = version + 1
               WHERE entity = :entity AND type = 'order' AND id = :id""",
            id=order_id,
        )


def shown(row: sqlite3.Row) -> Json:
    return {**json.loads(row["body"]), "version": str(row["version"])}


def with_billed(books: Books, order: Json) -> Json:
    entries = books.rows(
        """SELECT order_line, quantity, unit FROM billed CROSS JOIN bills ON bills.seq = billed.bill
           WHERE billed.entity = :entity AND order_id = :id AND visible_at <= :now""",
        id=order["id"],
    )
    lines = [line | {"billed": f"{_billed(line, entries):f}"} for line in order["lines"]]
    return order | {"lines": lines}


def _billed(line: Json, entries: list[sqlite3.Row]) -> Decimal:
    units = line.get("units") or {}
    quantities = (
        Decimal(entry["quantity"]) * Decimal(units.get(entry["unit"], 1))
        for entry in entries
        if entry["order_line"] == str(line["id"])
    )
    return sum(quantities, Decimal(0))


def _lookup(type: Type, record: Json) -> str:
    """What a list is filtered by: a receipt's order, or a vendor's searchable words."""
    if type == "receipt":
        return str(record["order"])
    return "\n".join(str(record.get(name) or "") for name in ("id", "name", "tax_id")).casefold()
