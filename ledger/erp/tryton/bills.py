"""Supplier invoices, read back in the shape in which a command gave them."""

import datetime as dt
from collections.abc import Iterable, Mapping
from decimal import Decimal

from ledger.erp.records import ErpBill, LineKey
from ledger.erp.tryton import drafts, marks
from ledger.erp.tryton.books import Books, Domain, row_id
from ledger.values import Json, by_value, digest

UNPOSTED = ("draft", "validated")
LINE_FIELDS = ("type", "quantity", "amount", "description", "note", "unit", "account", "taxes")
FIELDS = [
    *drafts.FIELDS,
    *("party.code", "currency.code", "total_amount", "tax_amount"),
    *(f"lines.{name}" for name in LINE_FIELDS),
]


def rows(books: Books, domain: Domain, *more_fields: str) -> list[Json]:
    found = books.owned("account.invoice", [["type", "=", "in"], domain], [*FIELDS, *more_fields])
    return [row for row in found if not drafts.made_by_tryton(row) and not drafts.emptied(row)]


def row(books: Books, bill_id: str, *more_fields: str) -> Json | None:
    found = rows(books, [["id", "=", row_id(bill_id) or 0]], *more_fields)
    if not found:
        books.prove_company()  # or lost rights would read as a discarded draft
    return next(iter(found), None)


def changed_since(since: dt.datetime) -> Domain:
    """Editing a line or a tax leaves the header's write date alone."""
    whole_second = since.replace(microsecond=0)
    return ["OR", *([field, ">=", whole_second] for field in drafts.DATES)]


def records(books: Books, invoices: list[Json]) -> list[ErpBill]:
    origins = {line["origin"] for invoice in invoices for line in invoice["lines."]}
    order_lines = _order_lines(books, origins)
    return [_record(invoice, _marks(books, invoice), order_lines) for invoice in invoices]


def _record(invoice: Json, marked: Json, order_lines: Mapping[str, LineKey]) -> ErpBill:
    kind = _kind(invoice)
    sign = -1 if kind == "credit_note" else 1
    values = {
        "id": str(invoice["id"]),
        "vendor": invoice["party."]["code"],
        "kind": kind,
        "invoice": invoice["reference"] or "",
        "currency": invoice["currency."]["code"],
        "date": invoice["invoice_date"],
        "total": sign * invoice["total_amount"] + 0,  # adding zero turns -0 into 0
        "tax": sign * invoice["tax_amount"] + 0,
        "void": invoice["state"] == "cancelled",
        "draft": invoice["state"] in UNPOSTED,
        "paid": invoice["state"] == "paid",
        **_lines_and_charges(invoice["lines."], sign, order_lines),
        **marked,
    }
    booking = [[line["unit"], line["account"], line["taxes"]] for line in invoice["lines."]]
    return ErpBill.model_validate({**values, "version": digest(by_value([values, booking]))})


def _kind(invoice: Json) -> str:
    if not invoice["total_amount"]:  # the sign is all that Tryton knows of a kind
        credit = marks.in_comment(invoice["comment"]).get("kind") == "credit_note"
    else:
        credit = invoice["total_amount"] < 0
    return "credit_note" if credit else "invoice"


def _lines_and_charges(rows: list[Json], sign: int, order_lines: Mapping[str, LineKey]) -> Json:
    """One line of a command can take several of Tryton's; their notes bring them together."""
    charges = dict.fromkeys(marks.CHARGES, Decimal(0))
    lines: dict[object, Json] = {}
    for line in (row for row in rows if row["type"] == "line"):
        part = marks.in_note(line["note"])
        order, order_line = order_lines.get(line["origin"], (None, None))
        if part in marks.CHARGES and order is None:
            charges[part] += sign * marks.CHARGES[part] * line["amount"]
            continue
        start = {"order": order, "order_line": order_line, "description": line["description"]}
        key = (part or line["id"], order_line, line["unit"])
        whole = lines.setdefault(key, start | {"quantity": Decimal(0), "amount": Decimal(0)})
        whole["quantity"] += sign * line["quantity"]
        whole["amount"] += sign * line["amount"]
    return {**charges, "lines": list(lines.values())}


def _marks(books: Books, invoice: Json) -> Json:
    found = marks.in_comment(invoice["comment"])
    if not invoice["reference"] or "operation" not in found or _inherited(books, invoice, found):
        return {}
    return {
        "write_key": invoice["description"] or None,
        "operation": found["operation"],
        "digest": found.get("digest"),
    }


def _inherited(books: Books, invoice: Json, found: Mapping[str, str]) -> bool:
    """A copy that became another bill, as against our own bill with its number edited."""
    if (found.get("invoice"), found.get("kind")) == (invoice["reference"], _kind(invoice)):
        return False
    older = [["id", "<", invoice["id"]], ["comment", "like", f"%{found['operation']}%"]]
    return bool(books.owned("account.invoice", older, ["id"]))


def _order_lines(books: Books, origins: Iterable[str | None]) -> dict[str, LineKey]:
    """A line's origin is an order line, or another bill's line that leads to one."""
    parents: dict[str, str | None] = {}
    known = set(origins)
    while ids := _ids("account.invoice.line", known - parents.keys()):
        parents |= {f"account.invoice.line,{line_id}": None for line_id in ids}
        for line in books.search("account.invoice.line", [["id", "in", ids]], ["origin"]):
            parents[f"account.invoice.line,{line['id']}"] = line["origin"]
        known |= set(parents.values())
    ids = _ids("purchase.line", known)
    lines = books.search("purchase.line", [["id", "in", ids]], ["purchase.number"]) if ids else []
    found = {
        f"purchase.line,{it['id']}": (it["purchase."]["number"], str(it["id"])) for it in lines
    }
    while more := {c: found[p] for c, p in parents.items() if p in found and c not in found}:
        found |= more
    return found


def _ids(model: str, origins: Iterable[str | None]) -> list[int]:
    parts = (origin.partition(",") for origin in origins if origin)
    return sorted(found for name, _, text in parts if name == model and (found := row_id(text)))
