"""Parties as vendors. A vendor's id is the party's code."""

import re

from ledger.erp.records import Vendor
from ledger.erp.tryton.books import INACTIVE_TOO, Books, Domain
from ledger.values import Json, digest

MAX_CHOICES = 50
FIELDS = ["code", "name", "active", "tax_identifier.code"]
BANK_FIELDS = [f"bank_accounts.{name}" for name in ("active", "numbers.number", "numbers.active")]


def party_id(books: Books, code: str) -> int | None:
    rows = books.search("party.party", [["code", "=", code], INACTIVE_TOO], ["id"])
    return int(rows[0]["id"]) if rows else None


def by_code(books: Books, code: str) -> Vendor | None:
    return next(iter(_vendors(books, [["code", "=", code]])), None)


def matching(books: Books, search: str) -> list[Vendor]:
    text = re.sub(r"([\\%_])", r"\\\1", search.strip())
    compact = re.sub(r"[\W_]", "", search)  # Tryton strips a tax number that it can check
    return _vendors(
        books,
        [
            "OR",
            ["code", "ilike", text],
            ["name", "ilike", f"%{text}%"],
            ["identifiers.code", "ilike", text],
            ["identifiers.code_compact", "ilike", compact],
        ],
    )


def _vendors(books: Books, domain: Domain) -> list[Vendor]:
    has_banks = "bank_accounts" in books.call("party.party.fields_get", ["bank_accounts"], 0)
    fields = FIELDS + BANK_FIELDS if has_banks else FIELDS
    order = [["name", "ASC"], ["id", "ASC"]]
    rows = books.call(
        "party.party.search_read", [domain, INACTIVE_TOO], 0, MAX_CHOICES, order, fields
    )
    return [_vendor(row) for row in rows]


def _vendor(row: Json) -> Vendor:
    accounts = [account for account in row.get("bank_accounts.", ()) if account["active"]]
    values = {
        "id": row["code"],
        "name": row["name"] or "",
        "active": bool(row["active"]),
        "tax_id": (row["tax_identifier."] or {}).get("code"),
        "bank_accounts": sorted(
            number["number"] for one in accounts for number in one["numbers."] if number["active"]
        ),
    }
    return Vendor.model_validate({**values, "version": digest(values)})
