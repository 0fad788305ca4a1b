"""Where Tryton books an amount: its account and its taxes."""

from ledger.bill import Bill
from ledger.erp.obstacles import Obstacle
from ledger.erp.tryton.books import Books
from ledger.erp.tryton.settings import Charge
from ledger.values import Json


def product_defaults(books: Books, party: int, product: int) -> Json:
    """What Tryton's own form fills in, after the category's parents and the vendor's tax rule."""
    return _filled_in(books, party, "product", product)


def for_order_line(books: Books, party: int, line: Json) -> Json:
    """As Tryton drafts it: the product's account, and the order's taxes."""
    if line["product"]:
        defaults = product_defaults(books, party, line["product"])
        account, deductible = defaults["account"], defaults["taxes_deductible_rate"]
    else:
        account, deductible = _without_product(books)
    if not account:
        raise Obstacle("Tryton has no expense account for this order line's product.")
    if line["taxes"] and deductible != 1:
        raise Obstacle(
            "Its tax is not fully deductible, and Tryton would add that part to the line's amount."
        )
    booking = {"product": line["product"], "account": account, "taxes": line["taxes"]}
    return booking | {"taxes_deductible_rate": deductible}


def for_account(books: Books, bill: Bill, party: int, code: str | None) -> Json:
    if not code:
        raise Obstacle("A line with no order needs the code of a Tryton account.")
    account = _account(books, bill, code)
    return {"account": account, "taxes": _filled_in(books, party, "account", account)["taxes"]}


def for_charge(books: Books, bill: Bill, name: str) -> Json:
    charge: Charge | None = getattr(books.settings, name)
    if charge is None:
        raise Obstacle(f"The destination names no Tryton account for {name}.")
    taxes = [_tax(books, charge.tax)] if charge.tax else []
    return {"account": _account(books, bill, charge.account), "taxes": taxes}


def _filled_in(books: Books, party: int, field: str, value: int) -> Json:
    line = {"id": -1, "invoice_type": "in", "company": books.company, "party": party}
    blanks: Json = {"invoice": None, "product": None, "account": None, "unit": None, "taxes": []}
    changes = books.call("account.invoice.line.on_change", line | blanks | {field: value}, [field])
    added = changes.get("taxes", {}).get("add", ())
    defaults = {"account": None, "taxes_deductible_rate": 1}
    return defaults | dict(changes) | {"taxes": [tax["id"] for _, tax in added]}


def _without_product(books: Books) -> tuple[int | None, int]:
    field = "default_category_account_expense"
    (configuration,) = books.call("account.configuration.read", [1], [field])
    (company,) = books.call("company.company.read", [books.company], ["purchase_taxes_expense"])
    return configuration[field], 0 if company["purchase_taxes_expense"] else 1


def _account(books: Books, bill: Bill, code: str) -> int:
    takes_bills = ["OR", ["type.expense", "=", True], ["type.debt", "=", True]]
    domain = [["code", "=", code], ["closed", "!=", True], takes_bills]
    rows = books.owned("account.account", domain, ["id"], date=bill.date)
    if len(rows) != 1:
        raise Obstacle(f"Tryton has {_how_many(rows)} open expense account with the code {code}.")
    return int(rows[0]["id"])


def _tax(books: Books, name: str) -> int:
    on_purchases = ["OR", ["group", "=", None], ["group.kind", "in", ["purchase", "both"]]]
    domain = [["name", "=", name], ["parent", "=", None], on_purchases]
    rows = books.owned("account.tax", domain, ["id"])
    if len(rows) != 1:
        raise Obstacle(f"Tryton has {_how_many(rows)} purchase tax named {name}.")
    return int(rows[0]["id"])


def _how_many(rows: list[Json]) -> str:
    return "more than one" if rows else "no"
