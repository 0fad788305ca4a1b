"""A passage as callers get it, and the one query by which any is reached."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass
from uuid import UUID

from django.db.models import F, QuerySet

from reviews.correspondence import terms
from reviews.models.correspondence import StoredPassage, TextQuerySet
from reviews.readers.reading import Flag


@dataclass(frozen=True)
class Passage:
    """Somebody's claim: never permission, and never a record of the ERP."""

    id: UUID
    source_id: UUID
    source_title: str
    version: int
    date: dt.date
    text: str
    flags: tuple[Flag, ...]  # of the whole source
    entity: str
    about: str  # "Vendor V042", "Order PO17", "Case INV8420" or "Policy text"
    kind: str
    sender: str
    place: str
    restricted: bool
    snippet: tuple[tuple[str, bool], ...]  # the text in pieces, each with whether it was sought
    explains: tuple[str, ...] = ()  # the codes of the findings that it may explain

    @classmethod
    def of(
        cls, row: StoredPassage, sought: Iterable[terms.Wanted] = (), explains: Iterable[str] = ()
    ) -> "Passage":
        version, text = row.version, row.version.text
        return cls(
            id=row.key,
            source_id=text.id,
            source_title=version.title,
            version=version.number,
            date=version.date,
            text=row.wording,
            flags=tuple(Flag(**flag) for flag in version.flags),
            entity=text.entity_id,
            about=text.about,
            kind=version.kind,
            sender=version.sender,
            place=row.place,
            restricted=text.restricted,
            snippet=tuple(terms.marked(row.wording, sought)),
            explains=tuple(explains),
        )


def standing_in(texts: TextQuerySet) -> QuerySet[StoredPassage]:
    """Of their latest versions. `texts` is scoped to the caller, and stays a subquery."""
    return StoredPassage.objects.filter(
        version__text__in=texts.in_use(), version__number=F("version__text__version")
    )


def loaded(ids: Iterable[int]) -> dict[int, StoredPassage]:
    """Rows that a scoped query has chosen."""
    return StoredPassage.objects.select_related("version__text__case").in_bulk(list(ids))
