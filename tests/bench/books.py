"""The purchases that every system bills, each worked out from its number.

Only the standard library, as the peers' environment imports it too.
"""

from dataclasses import dataclass

BILLS_A_VENDOR = 5
PARTS = {"1": ("Bracket", 81), "2": ("Hinge", 12), "3": ("Panel", 47)}  # prices in dollars


@dataclass(frozen=True)
class Books:
    """Each purchase has its own order of three lines, received in full.

    A vendor's purchases are spread evenly over the run, so that neighbours share no record.
    """

    count: int
    entity_count: int = 1

    @property
    def entities(self):
        return [f"US{n + 1:02}" for n in range(self.entity_count)]

    @property
    def vendor_count(self):
        return max(self.count // BILLS_A_VENDOR, 1)

    def vendor(self, vendor_id):
        return {"id": vendor_id, "version": "1", "name": f"Supplier {vendor_id}", "active": True}

    def order(self, number, times_billed=0):
        quantity = self._quantity(number)
        terms = {"quantity": str(quantity), "billed": str(quantity * times_billed)}
        return {
            "id": f"PO{number}",
            "version": str(1 + times_billed),
            "vendor": self._vendor_id(number),
            "currency": "USD",
            "open": True,
            "lines": [
                {"id": line, "description": part, "unit_price": f"{price}.00", **terms}
                for line, (part, price) in PARTS.items()
            ],
        }

    def receipt(self, number):
        lines = [{"order_line": line, "quantity": str(self._quantity(number))} for line in PARTS]
        header = {"id": f"R{number}", "version": "1", "order": f"PO{number}", "date": "2026-08-20"}
        return header | {"lines": lines}

    def invoice(self, number):
        """The body of a proposal that matches cleanly."""
        quantity = self._quantity(number)
        return {
            "entity": f"US{number % self.vendor_count % self.entity_count + 1:02}",
            "vendor": self._vendor_id(number),
            "invoice": f"INV{number}",
            "currency": "USD",
            "date": "2026-09-01",
            "total": f"{quantity * sum(price for _, price in PARTS.values())}.00",
            "lines": [
                {
                    "order": f"PO{number}",
                    "order_line": line,
                    "description": part,
                    "quantity": str(quantity),
                    "unit_price": f"{price}.00",
                    "amount": f"{quantity * price}.00",
                }
                for line, (part, price) in PARTS.items()
            ],
        }

    def _vendor_id(self, number):
        return f"V{number % self.vendor_count}"

    def _quantity(self, number):
        """Another for each of a vendor's bills, or they would be look-alikes."""
        return 10 + number // self.vendor_count
