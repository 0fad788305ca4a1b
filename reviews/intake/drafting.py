"""One round of work on the form: the button pressed, the ERP's records, and the match so far."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from uuid import UUID

from django.contrib.auth.models import User

from ledger.models import Entity
from ledger.values import Json
from reviews import revisions
from reviews.intake import billable, boxes, checking, editing, recent
from reviews.intake.lookup import Found, look_up
from reviews.intake.outlook import Outlook, outlook
from reviews.intake.precedents import Precedents, precedents
from reviews.intake.sheet import Sheet
from reviews.intake.suggesting import suggest
from reviews.models import Document, Proposal
from reviews.readers.reading import Stated

ASKING = {"look_up", "fill"}  # buttons after which blanks are filled in from the ERP
# A keystroke, or a button that only rearranges the form, makes do with the ERP's recent answers.
REARRANGING = {"live", "add", "remove", "use"}


@dataclass(frozen=True)
class Start:
    """What the form began from. The address decides it, never the form's own fields."""

    entity: Entity
    sheet: Sheet
    document: Document | None = None
    revised: Proposal | None = None
    credited: Proposal | None = None

    @property
    def case_id(self) -> UUID | None:
        return self.revised.case_id if self.revised else None

    @property
    def brings_document(self) -> Document | None:
        """The file that the sheet was read from, unlike one that a revision only inherits."""
        return None if self.revised and self.revised.document == self.document else self.document

    @property
    def fixed(self) -> Json:
        fixed: Json = {"entity": self.entity.code}
        if self.revised:
            fixed |= revisions.carried_over(self.revised)
        if self.credited:
            fixed |= {"credits": self.credited.id, "kind": "credit_note"}
        return fixed


@dataclass(frozen=True)
class Draft:
    found: Found
    balances: list[billable.Balance]
    before: Precedents
    outlook: Outlook
    header: dict[str, boxes.Box]
    named: list[tuple[str, Stated, list[str]]]
    lines: list[boxes.LineBoxes]
    focus: str  # the field to go on from


def work_on(user: User, start: Start, sheet: Sheet, pressed: Mapping[str, str]) -> Draft:
    """Changes the sheet as the button asks, and saves nothing. Nothing pressed: it is new."""
    entity = recent.remembering(start.entity, afresh=REARRANGING.isdisjoint(pressed))
    focus = editing.edit(sheet, pressed) if pressed else _first_field(start)
    found = look_up(entity, sheet)
    asking = not ASKING.isdisjoint(pressed) if pressed else _is_unpaired(start)
    if asking:
        suggest(sheet, found)
    before = precedents(entity, found.vendor)
    balances = partial(billable.balances, entity, sheet, found, start.case_id)
    if "fill" in pressed:
        focus = editing.take_from_orders(sheet, balances(), pressed["fill"])
    if asking and not start.document:  # a document's currency is never second-guessed
        editing.suggest_currency(sheet, found, before.currency)
    sheet.read_in(sheet.header.notation)
    checking.mark(sheet, start.fixed, blanks="propose" in pressed or "refused" in pressed)
    seen = outlook(user, entity, sheet, start.fixed, found, start.document)
    left = balances()
    lines = boxes.line_boxes(sheet, found, left, seen, before)
    header, named = boxes.header_boxes(sheet), boxes.named_vendor(sheet)
    return Draft(found, left, before, seen, header, named, lines, focus)


def _is_unpaired(start: Start) -> bool:
    return bool(start.brings_document) or not (start.revised or start.credited)


def _first_field(start: Start) -> str:
    if start.credited:
        return "invoice"
    return "" if start.document or start.revised else "vendor"
