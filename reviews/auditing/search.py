"""Which events one word of a search finds."""

import re
from collections.abc import Iterable
from string import Formatter
from uuid import UUID

from django.db.models import F, Q

from ledger.audit.words import WORDS
from ledger.keys import loose_number
from ledger.models import Event, Operation
from reviews.models import Case, Proposal

_ID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")
# Any shorter, and an invoice number would match digests by chance.
_START_OF_ID = re.compile(r"[0-9a-f]{8}[0-9a-f-]*")
_ID_FIELDS = ("operation", "digest", "evidence", "document", "sha256", "manifest")

_PARTS = {name: list(Formatter().parse(words)) for name, words in WORDS.items()}
_FIXED_WORDS = {
    name: " ".join([name, *(part[0] for part in parts)]).lower() for name, parts in _PARTS.items()
}
_SHOWN_FIELDS = sorted({part[1] for parts in _PARTS.values() for part in parts if part[1]})


def matching(word: str, chains: list[str]) -> Q:
    """All that the page shows of an event is searched, and the ids and digests behind it."""
    lower = word.lower()
    if _ID.fullmatch(lower):
        return _with_id(UUID(lower))
    found = _about_invoice(word, chains) | _worded(word)
    if _START_OF_ID.fullmatch(lower):
        starts = [(f"data__{field}__istartswith", lower) for field in _ID_FIELDS]
        found |= Q(("case_id__istartswith", lower), *starts, _connector=Q.OR)
    return found


def _with_id(id_: UUID) -> Q:
    its_case = Operation.objects.filter(pk=id_).values("case_id")
    its = Q(case_id=id_) | Q(case_id__in=its_case, data__operation=str(id_))
    return Q(pk__in=Event.objects.filter(its).values("pk"))  # apart, to use the case's index


def _about_invoice(word: str, chains: list[str]) -> Q:
    named = _containing(word, ["invoice", "vendor", "vendor_name"])
    cases = Case.objects.filter(named | Q(loose_number=loose_number(word)), entity__in=chains)
    # A case's columns describe its latest revision, and the number may have been corrected.
    earlier = Proposal.objects.filter(
        _containing(word, ["stored_command__bill__invoice", "stored_command__bill__vendor"]),
        case__entity__in=chains,
        revision__lt=F("case__revision"),
    )
    return Q(case_id__in=cases.values("pk")) | Q(case_id__in=earlier.values("case"))


def _worded(word: str) -> Q:
    names = [name for name, fixed in _FIXED_WORDS.items() if word.lower() in fixed]
    return Q(name__in=names) | _containing(word, ["actor", *(f"data__{f}" for f in _SHOWN_FIELDS)])


def _containing(word: str, fields: Iterable[str]) -> Q:
    # SQLite, and PostgreSQL in the C locale, ignore the case of ASCII letters only.
    lookup, value = ("icontains", word) if word.isascii() else ("regex", _in_any_case(word))
    return Q(*((f"{field}__{lookup}", value) for field in fields), _connector=Q.OR)


def _in_any_case(word: str) -> str:
    forms = (sorted({letter, letter.lower(), letter.upper()}) for letter in word)
    return "".join(f"(?:{'|'.join(map(re.escape, each))})" for each in forms)
