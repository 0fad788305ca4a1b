"""Is the invoice addressed to somebody else? Said only when sure: names are written many ways."""

from ledger.models import Entity
from ledger.values import Json
from reviews.intake import companies
from reviews.readers.reading import Reading, XmlPath


def flags(entity: Entity, reading: Reading) -> list[Json]:
    buyer = reading.fields.get("buyer_name")
    if not buyer or buyer.suggested_by:
        return []
    structured = any(isinstance(source, XmlPath) for source in buyer.sources)
    others = Entity.objects.exclude(pk=entity.pk).values_list("name", flat=True)
    if not is_another(str(buyer), entity.name, list(others), structured):
        return []
    tax_id = f" ({reading.fields['buyer_tax_id']})" if "buyer_tax_id" in reading.fields else ""
    message = f"The document is addressed to “{buyer!s:.200}”{tax_id:.60}, not to {entity.name}"
    return [{"code": "other_entity", "message": message.removesuffix(".") + "."}]


def is_another(buyer: str, ours: str, sisters: list[str], structured: bool) -> bool:
    if not ours or companies.same_name(buyer, ours):
        return False
    if any(companies.same_name(buyer, sister) for sister in sisters):
        return True
    named = companies.parse(buyer)
    # On a page, a name with no legal form may be a person's or a department's.
    a_company = structured or bool(named.forms)
    return a_company and (
        named.clashes_with(companies.parse(ours)) or companies.unrelated(buyer, ours)
    )
