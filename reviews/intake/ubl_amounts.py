"""The money in a UBL document. An amount in another currency is never taken for its own."""

from dataclasses import dataclass

from reviews.intake.reading import Stated, negated, summed
from reviews.intake.xmltree import Node

TOTALS = "cac:LegalMonetaryTotal"
IS_CHARGE = {"true": True, "1": True, "false": False, "0": False}


@dataclass(frozen=True)
class Amounts:
    currency: str

    def of_document(self, root: Node) -> dict[str, Stated | None]:
        charges, allowances = self._charges_and_allowances(root)
        prepaid = self._at(root, f"{TOTALS}/cbc:PrepaidAmount")
        rounding = self._at(root, f"{TOTALS}/cbc:PayableRoundingAmount")
        if withheld := root.text("cac:WithholdingTaxTotal/cbc:TaxAmount"):
            root.notes.append(f"Tax of {withheld} is to be withheld, which a bill cannot express.")
        return {
            "total": self._total(root, prepaid, rounding),
            "tax": self._tax(root),
            "freight": charges or self._at(root, f"{TOTALS}/cbc:ChargeTotalAmount"),
            "discount": allowances or self._at(root, f"{TOTALS}/cbc:AllowanceTotalAmount"),
            "rounding": rounding,
            "prepaid": prepaid,
        }

    def of_line(self, line: Node) -> dict[str, Stated | None]:
        # An allowance inside cac:Price is already in the price, so only the line's own count.
        charges, allowances = self._charges_and_allowances(line)
        return {
            "unit_price": self._at(line, "cac:Price/cbc:PriceAmount"),
            "discount": allowances,
            "charge": charges,
            "amount": self._at(line, "cbc:LineExtensionAmount"),
        }

    def _total(self, root: Node, prepaid: Stated | None, rounding: Stated | None) -> Stated | None:
        if root.first(path := f"{TOTALS}/cbc:TaxInclusiveAmount"):
            return self._at(root, path)
        payable = self._at(root, f"{TOTALS}/cbc:PayableAmount")  # all that plain UBL requires
        return payable and summed(payable, prepaid, negated(rounding))

    def _tax(self, root: Node) -> Stated | None:
        """A total in another currency, or with no breakdown, repeats the tax for the books."""
        totals = [(total, total.first("cbc:TaxAmount")) for total in root.all("cac:TaxTotal")]
        ours = [(total, tax) for total, tax in totals if tax and self._is_ours(tax)]
        if not ours:
            return self._at(root, "cac:TaxTotal/cbc:TaxAmount")
        itemised = [tax for total, tax in ours if total.all("cac:TaxSubtotal")]
        return summed(*(tax.decimal() for tax in itemised or [ours[0][1]]))

    def _charges_and_allowances(self, node: Node) -> tuple[Stated | None, Stated | None]:
        found: dict[bool, list[Stated | None]] = {True: [], False: []}
        for each in node.all("cac:AllowanceCharge"):
            is_charge = IS_CHARGE.get(str(each.text("cbc:ChargeIndicator")).lower())
            if is_charge is None:
                node.notes.append(f"{each.path} is marked neither charge nor allowance: left out.")
            else:
                found[is_charge].append(self._at(each, "cbc:Amount"))
        return summed(*found[True]), summed(*found[False])

    def _at(self, parent: Node, path: str) -> Stated | None:
        if not (node := parent.first(path)):
            return None
        if self._is_ours(node):
            return node.decimal()
        node.leave_out(f"is in {node.attribute('currencyID')}, not {self.currency}")
        return None

    def _is_ours(self, amount: Node) -> bool:
        stated = str(amount.attribute("currencyID") or self.currency)
        return not self.currency or stated.upper() == self.currency.upper()
