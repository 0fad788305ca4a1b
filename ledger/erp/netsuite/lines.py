"""How each of a bill's amounts is booked in NetSuite."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from ledger import money
from ledger.bill import Bill, Line
from ledger.erp.netsuite import labels, payload
from ledger.erp.netsuite.books import Books, Row
from ledger.erp.netsuite.documents import QUANTITY_PLACES
from ledger.erp.netsuite.labels import Labels
from ledger.erp.netsuite.purchases import FULLY_BILLED, Purchase, PurchaseLine
from ledger.erp.obstacles import Obstacle
from ledger.values import plain


@dataclass(frozen=True)
class Booking:
    labels: Labels
    tax_share: Fraction  # of the amount, which NetSuite will add as tax


@dataclass(frozen=True)
class Booker:
    books: Books
    bill: Bill
    accounts: Mapping[str, Row]  # by number

    def on_account(self, number: str | None) -> Booking:
        if not number:
            raise Obstacle("A line with no order needs the number of a NetSuite account.")
        settings, account = self.books.settings, self._account(number)
        codes = settings.tax_codes
        if (code := codes.get(f"{self.books.entity}:{number}", codes.get(number))) is None:
            return Booking(account, Fraction(0))
        percent = settings.tax_rates[code]
        taxed = {"Tax code": labels.naming(f"{plain(percent)}%", code)}
        return Booking(account | taxed, Fraction(percent) / 100)

    def for_charge(self, name: str) -> Booking:
        if (number := getattr(self.books.settings, f"{name}_account")) is None:
            raise Obstacle(f"The bill has {name}, and the destination names no {name}_account.")
        return self.on_account(number)

    def on_order(self, line: Line, purchase: Purchase) -> Booking:
        if (ordered := purchase.lines.get(line.order_line or "")) is None:
            raise Obstacle(f"Order {line.order} has no line {line.order_line} that can be billed.")
        coded = labels.of_record(purchase.record, labels.SEGMENTS)
        coded |= labels.of_record(ordered.record, labels.LINE)
        linked = self._links(line, ordered)
        if linked:
            _check_billable(line, purchase, ordered)
            coded[labels.LINKED] = labels.naming(line.order, purchase.row["id"])
        if ordered.is_item and not linked and (ordered.is_stock or not _is_goods(line)):
            # NetSuite would take such an item line for goods coming in or going out.
            del coded["Item"]
            coded |= self._adjustment()
        elif ordered.is_item:
            self._check_figures(line)
        if unit := ordered.record.get("units"):
            if not self.books.settings.multiple_units:
                raise Obstacle(
                    "Its order line has a unit. Turn on the destination's multiple_units."
                )
            if "Item" in coded:
                coded[labels.UNIT] = labels.naming("As ordered", unit)
        return Booking(coded, ordered.tax_share(self.bill.currency))

    def _links(self, line: Line, ordered: PurchaseLine) -> bool:
        """A credit gives NetSuite's order no room back, so what bills it again is not linked."""
        if self.bill.kind == "credit_note" or not _is_goods(line):
            return False
        same = [
            x for x in self.bill.lines if (x.order, x.order_line) == (line.order, line.order_line)
        ]
        quantity = sum((x.quantity for x in same if _is_goods(x)), Decimal(0))
        return not ordered.bills_again(quantity)

    def _check_figures(self, line: Line) -> None:
        if line.quantity != round(line.quantity, QUANTITY_PLACES):
            raise Obstacle(f"NetSuite keeps a quantity to {QUANTITY_PLACES} decimals.")
        product = Fraction(payload.rate(self.bill, line)) * Fraction(line.quantity)
        if money.round_half_up(money.scaled(product, self.bill.currency)) != line.amount:
            raise Obstacle(
                f"No rate of {payload.RATE_PLACES} decimals gives its amount. Split the line."
            )

    def _adjustment(self) -> Labels:
        if (number := self.books.settings.adjustment_account) is None:
            raise Obstacle(
                "It must not move stock, and the destination names no adjustment_account for it."
            )
        return self._account(number)

    def _account(self, number: str) -> Labels:
        if (row := self.accounts.get(number)) is None:
            raise Obstacle(f"NetSuite has no active account numbered {number} to post to.")
        return {"Account": labels.naming(f"{number} {row['fullname']}", row["id"])}


def _is_goods(line: Line) -> bool:
    """As against a price correction or a negative line."""
    return line.quantity > 0 and line.amount >= 0


def _check_billable(line: Line, purchase: Purchase, ordered: PurchaseLine) -> None:
    if ordered.record.get("isClosed"):
        raise Obstacle(f"{line.order} line {line.order_line} is closed. Reopen it in NetSuite.")
    if purchase.status == FULLY_BILLED:
        raise Obstacle(f"{line.order} is fully billed in NetSuite. Raise its quantity there first.")
