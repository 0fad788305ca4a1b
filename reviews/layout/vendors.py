"""The vendor's name. Few invoices label it, so each sign of it counts a little."""

import re
from collections import defaultdict
from itertools import islice

from reviews.layout import names
from reviews.layout.grid import Grid
from reviews.layout.labels import Label
from reviews.layout.printed import Printed
from reviews.layout.spans import Found, Span, squash

WEIGHTS = {
    "labelled": 6,
    "paid": 2,
    "domain": 3,  # an e-mail or web address bears the name
    "sender": 3,  # name and address on one line, as over a window or in a footer
    "footer": 2,
    "top": 2,
    "large": 2,
    "company": 2,  # it has a legal form, or an address under it
    "window": -2,  # under the sender's line in small type, where a letter's addressee stands
    "unopposed": 1,  # the buyer is labelled, and is somebody else
}
ENOUGH, LEAD = 3, 2
TOP = 0.13  # of the page's height


def find(printed: Printed, grid: Grid, buyers: set[Span], named: dict[Label, Found]) -> list[Found]:
    """Each place where it is printed, the fullest first. `named` has the labelled parties."""
    signs, mentions = _signs(printed, grid, buyers, named)
    for label, name in named.items():
        if label.roles & {"buyer", "consignee"}:
            signs.pop(names.key(name.value), None)
    best = _best(printed, signs, mentions)
    return [best, *mentions[names.key(best.value)]] if best else []


def _signs(
    printed: Printed, grid: Grid, buyers: set[Span], named: dict[Label, Found]
) -> tuple[dict[str, set[str]], dict[str, list[Found]]]:
    signs: dict[str, set[str]] = defaultdict(set)
    mentions: dict[str, list[Found]] = defaultdict(list)
    for label, party in named.items():
        if label.roles & {"seller", "payee"}:
            signs[names.key(party.value)].add("labelled" if "seller" in label.roles else "paid")
            mentions[names.key(party.value)].append(party)
    payees = [name for label, name in named.items() if "payee" in label.roles]
    last = printed.grids[printed.cells[-1].page]
    footer = last.between(last.height * 0.85, last.height * 2) if last is not grid else []
    for cell in [*grid.cells, *footer]:
        if cell in printed.tabled or cell in buyers or not (name := names.opening(cell)):
            continue
        if _is_a_value(printed, cell, name) or any(name.span.overlaps(n.span) for n in payees):
            continue
        signs[names.key(name.value)] |= _of_mention(printed, cell, name)
        mentions[names.key(name.value)].append(name)
    spare = (cell for cell in printed.cells if cell not in buyers)
    domains = {squash(domain) for cell in spare for domain in names.DOMAIN.findall(cell.folded)}
    for key, own in signs.items():
        if own and any(_bears(domain, mentions[key][0].value) for domain in domains):
            own.add("domain")
        if own - {"paid"} and any("buyer" in label.roles for label in named):
            own.add("unopposed")
    return signs, mentions


def _is_a_value(printed: Printed, cell: Span, name: Found) -> bool:
    """A label, the bank's name, or a later line of somebody's address."""
    roles = printed.opening_roles(cell)
    if _is_a_bank(printed.grids[cell.page], cell, name):
        return True
    if names.has_legal_form(name.value):
        return bool(roles & {"invoice_title", "payee"})
    return bool(printed.is_caption(cell) or roles & {"seller", "buyer", "invoice_title"})


def _is_a_bank(grid: Grid, cell: Span, name: Found) -> bool:
    """Only its place tells Burbank from Rabobank: a letterhead has an address under it."""
    words = re.findall(r"\w*bank(?!s\b)\w*", name.span.folded)
    if not words or "bank" in words:
        return bool(words)
    addressed = any(names.is_address(under.folded) for under in islice(grid.column(cell), 3))
    return not (addressed and cell.y < grid.height * TOP)


def _of_mention(printed: Printed, cell: Span, name: Found) -> set[str]:
    grid = printed.grids[cell.page]
    above = grid.above(cell, 1.9)
    first = not above or bool(printed.opening_roles(above)) or cell.height > above.height * 1.25
    form = names.has_legal_form(name.value)
    under = list(islice(grid.column(cell), 3))
    addressed = any(
        names.is_address(c.folded) or "tax_id" in printed.opening_roles(c) for c in under
    )
    line = _line_from(grid, cell)
    sender = names.is_address(line[len(name.value) :]) and len(line.split()) > 4
    holds = {
        "company": form or (addressed and first),
        "sender": sender and (form or first) and not names.STREET.search(name.span.folded),
        "window": not sender and _is_under_a_sender(grid, cell, name),
        "footer": cell.y > grid.height * 0.85 and (form or (first and addressed)),
        "top": cell.y < grid.height * TOP and first,
        "large": cell.y < grid.height * 0.25 and cell.height > grid.type_size * 1.35 and first,
    }
    return {sign for sign, true in holds.items() if true}


def _line_from(grid: Grid, cell: Span) -> str:
    """With the cells that bullets or bars link to it."""
    line = [cell]
    for each in grid.beside(cell):
        if each.left - line[-1].right > 2 * cell.height:
            break
        line.append(each)
    return " ".join(each.folded for each in line)


def _is_under_a_sender(grid: Grid, cell: Span, name: Found) -> bool:
    if not (above := grid.above(cell, 4)) or above.height > cell.height * 0.9:
        return False
    line = _line_from(grid, above)
    return (
        names.is_address(line)
        and len(line.split()) > 4
        and names.key(name.value) not in squash(line)
    )


def _bears(domain: str, name: str) -> bool:
    key, words = names.key(name), [squash(word) for word in name.split()]
    spelled = sum(len(word) for word in words if len(word) > 2 and word in domain)
    return (len(key) > 3 and key in domain) or (len(domain) > 3 and spelled >= len(domain) * 0.7)


def _best(
    printed: Printed, signs: dict[str, set[str]], mentions: dict[str, list[Found]]
) -> Found | None:
    scores = {key: sum(WEIGHTS[sign] for sign in own) for key, own in signs.items()}
    ranked = sorted(scores, key=lambda key: -scores[key])
    if not ranked or scores[best := ranked[0]] < ENOUGH:
        return None
    # A logo's "Acme" is no rival to "Acme Tools Ltd".
    close = [key for key in ranked if scores[best] - scores[key] < LEAD]
    rivals = [key for key in close if key not in best and best not in key]
    if rivals:
        either = " or ".join(f"“{mentions[key][0].value}”" for key in (best, rivals[0]))
        printed.note(f"The vendor's name is left out: it could be {either}.")
        return None
    fuller = [key for key in ranked if key.startswith(best) and "company" in signs[key]]
    found = [name for key in (*fuller, best) for name in mentions[key]]
    return next((name for name in found if names.has_legal_form(name.value)), found[0])
