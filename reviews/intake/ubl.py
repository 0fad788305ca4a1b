"""Reads a UBL 2 Invoice or CreditNote, with the signs that it was written with."""

from reviews.intake.reading import NotReadable, Reading, ReadLine, Stated, XmlPath, present
from reviews.intake.ubl_amounts import Amounts
from reviews.intake.xmltree import Node
from reviews.invoice import MAX_LINES

ROOTS = [
    f"{{urn:oasis:names:specification:ubl:schema:xsd:{name}-2}}{name}"
    for name in ("Invoice", "CreditNote")
]
# UNTDID 1001.
CREDIT_TYPES = {"81", "83", "261", "262", "296", "308", "381", "396", "420", "458", "532"}
UNUSUAL_TYPES = {
    "261": "a self-billed credit note, which the buyer issued",
    "325": "a pro forma invoice, which asks for no payment",
    "384": "a corrected invoice, so the original may already be billed",
    "386": "a prepayment invoice",
    "389": "a self-billed invoice, which the buyer issued",
}
# Peppol makes senders fill in an order number, whether or not there is one.
NO_REFERENCE = {"", "n/a", "na", "n.a", "none", "not applicable"}
SUPPLIER = "cac:AccountingSupplierParty/cac:Party"
DUE_DATES = (
    "cbc:DueDate",
    "cac:PaymentMeans/cbc:PaymentDueDate",
    "cac:PaymentTerms/cbc:PaymentDueDate",
)


def document_in(root: Node) -> Node | None:
    """The root itself, or what a Peppol envelope holds."""
    if root.element.tag in ROOTS:
        return root
    inside = [child for child in root.element if child.tag in ROOTS]
    if root.name == "StandardBusinessDocument" and len(inside) == 1:
        return Node(inside[0], f"{root.path}/{Node(inside[0], '').name}")
    return None


def read(root: Node) -> Reading:
    nodes = root.all(f"cac:{root.name}Line")
    if len(nodes) > MAX_LINES:
        raise NotReadable(f"The invoice has {len(nodes):,} lines; the limit is {MAX_LINES:,}.")
    currency = _currency(root)
    amounts = Amounts(str(currency or ""))
    fields = present(
        kind=_kind(root),
        invoice=root.text("cbc:ID"),
        date=_date(root, "cbc:IssueDate"),
        due_date=_date(root, *DUE_DATES),
        currency=currency,
        vendor_name=_vendor_name(root),
        vendor_tax_id=_tax_id(root),
        order=_reference(root, "cac:OrderReference/cbc:ID"),
        bank_account=_bank_account(root),
        **amounts.of_document(root),
    )
    lines = tuple(_line(node, amounts) for node in nodes)
    if payee := root.text("cac:PayeeParty/cac:PartyName/cbc:Name"):
        root.notes.append(f"The document names a payee of its own, “{payee}”.")
    return Reading(fields, lines, tuple(root.notes))


def _line(node: Node, amounts: Amounts) -> ReadLine:
    quantity = node.first("cbc:InvoicedQuantity", "cbc:CreditedQuantity")
    unit = quantity.attribute("unitCode") if quantity else None
    fields = present(
        description=node.text("cac:Item/cbc:Name", "cac:Item/cbc:Description", "cbc:Note"),
        quantity=quantity.decimal() if quantity else None,
        unit=unit,
        price_per=_price_per(node, unit),
        order=_reference(node, "cac:OrderLineReference/cac:OrderReference/cbc:ID"),
        order_line=_reference(node, "cac:OrderLineReference/cbc:LineID"),
        **amounts.of_line(node),
    )
    if len(node.all("cac:OrderLineReference")) > 1:
        node.notes.append(f"{node.path} refers to several order lines; a line can bill only one.")
        fields = present(**{k: v for k, v in fields.items() if k != "order_line"})
    return ReadLine(XmlPath(node.path), fields)


def _price_per(line: Node, unit: Stated | None) -> Stated | None:
    if not (base := line.first("cac:Price/cbc:BaseQuantity")):
        return None
    if unit and (own := base.attribute("unitCode")) and own.value != unit.value:
        line.notes.append(f"{line.path} is counted in {unit} but priced in {own}. Check its price.")
    return base.decimal()


def _kind(root: Node) -> Stated:
    node = root.first(f"cbc:{root.name}TypeCode") or root
    if node.words in UNUSUAL_TYPES:
        root.notes.append(f"Its type, {node.words}, marks it as {UNUSUAL_TYPES[node.words]}.")
    if root.name == "CreditNote":
        return root.stated("credit_note")
    return node.stated("credit_note" if node.words in CREDIT_TYPES else "invoice")


def _currency(root: Node) -> Stated | None:
    payable = root.first("cac:LegalMonetaryTotal/cbc:PayableAmount")
    code = root.text("cbc:DocumentCurrencyCode")
    return code or (payable.attribute("currencyID") if payable else None)


def _date(root: Node, *paths: str) -> Stated | None:
    node = root.first(*paths)
    return node.date() if node else None


def _reference(node: Node, path: str) -> Stated | None:
    stated = node.text(path)
    return None if str(stated or "").casefold().strip(" .-") in NO_REFERENCE else stated


def _vendor_name(root: Node) -> Stated | None:
    legal, trading = "cac:PartyLegalEntity/cbc:RegistrationName", "cac:PartyName/cbc:Name"
    return root.text(f"{SUPPLIER}/{legal}", f"{SUPPLIER}/{trading}")


def _tax_id(root: Node) -> Stated | None:
    """The VAT number first. Other schemes may hold a sentence, as Sweden's F-tax does."""
    schemes = root.all(f"{SUPPLIER}/cac:PartyTaxScheme")
    schemes.sort(key=lambda scheme: str(scheme.text("cac:TaxScheme/cbc:ID")).upper() != "VAT")
    ids = (scheme.text("cbc:CompanyID") for scheme in schemes)
    return next((id_ for id_ in ids if id_ and any(map(str.isdigit, str(id_)))), None)


def _bank_account(root: Node) -> Stated | None:
    path = "cac:PaymentMeans/cac:PayeeFinancialAccount/cbc:ID"
    accounts = list(dict.fromkeys(node.words for node in root.all(path) if node.words))
    if len(accounts) > 1:
        root.notes.append(
            f"The document gives {len(accounts)} bank accounts: {', '.join(accounts)}. "
            "The first is filled in; only that one is compared with the vendor's."
        )
    return root.text(path)
