"""Stamps and headings that speak against billing what is otherwise laid out as an invoice."""

import re

from reviews.layout.printed import Printed
from reviews.layout.spans import Span

INVOICE = r"(?:tax )?invoice|rechnung|facture|factura|factuur|fattura"
AGAINST = (
    r"draft|void(?:ed)?|cancell?ed|paid(?: in full)?|credit|refund|statement|self.?bill(?:ing|ed)"
    r"|entwurf|storno|storniert|ungultig|bezahlt"
    r"|brouillon|provisoire|annulee?|acquittee?"
    r"|borrador|anulad[ao]|pagad[ao]|rectificativa"
    r"|geannuleerd|betaald|voldaan"
    r"|bozza|annullat[ao]|pagat[ao]|quietanzat[ao]"
)
STAMP = re.compile(rf"\W*(?:(?:{INVOICE})\W+)?(?:{AGAINST})(?:\W+(?:{INVOICE}))?[^\w:]*")
SENTENCE = re.compile(
    r"\b(?:(?<!you )do not pay(?! \w)|(?:this|document) is not an? (?:tax |vat )?invoice"
    r"|ist keine rechnung|n'est pas une facture|no es una factura|is geen factuur"
    r"|non costituisce fattura)\b"
)


def note(printed: Printed) -> None:
    for cell in (cell for cell in printed.cells if cell not in printed.tabled):
        if said := SENTENCE.search(cell.folded) or _stamp(printed, cell):
            words = cell.text[said.start() : said.end()][:60]
            printed.note(f"The document is marked “{words}”. Check that it is to be billed.")
            return


def _stamp(printed: Printed, cell: Span) -> re.Match[str] | None:
    """ "Paid" with an amount is a label, and "Credit" after "Terms:" a value."""
    if not (match := STAMP.fullmatch(cell.folded)):
        return None
    grid = printed.grids[cell.page]
    after = filter(None, [*grid.beside(cell)[:1], grid.below(cell, 1.9)])
    is_label = any(figure.money for figure in printed.figures_in(after))
    level = grid.level_with(cell)
    is_value = any(each.text.endswith(":") and each.right < cell.left for each in level)
    return None if is_label or is_value else match
