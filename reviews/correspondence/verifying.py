"""Are texts and citations still what the trail recorded? Names only ids: any may be restricted."""

from collections.abc import Iterator
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Subquery, TextField, Value
from django.db.models.expressions import Combinable
from django.db.models.fields.json import KT
from django.db.models.functions import Cast, Replace
from django.db.models.lookups import In

from ledger.models import Event
from ledger.progress import Progress, silent, streamed
from reviews.correspondence import citing
from reviews.models.correspondence import Citation, StoredPassage, TextVersion


def breaks(progress: Progress = silent) -> Iterator[str]:
    yield from _versions()
    yield from _lost_citations()
    yield from _citations(progress)


def _versions() -> Iterator[str]:
    recorded = Event.objects.filter(name__in=["text.attached", "text.revised"]).values_list(
        _hex(KT("data__source")), _text(KT("data__version")), KT("data__file")
    )
    stored = TextVersion.objects.values_list(_hex(F("text")), _text(F("number")), "sha256")
    odd = [*recorded.difference(stored), *stored.difference(recorded)]
    for source, number in sorted({each[:2] for each in odd}):
        yield f"Version {number} of text {UUID(source)} is not the one in the trail."


def _lost_citations() -> Iterator[str]:
    stored = Citation.objects.filter(event=OuterRef("pk"))
    for event in Event.objects.filter(~Exists(stored), name=citing.CITED).iterator():
        yield f"The citation of {event} is missing."


def _citations(progress: Progress) -> Iterator[str]:
    purges = Event.objects.filter(name="text.purged").values(source=_hex(KT("data__source")))
    citations = Citation.objects.select_related("event", "version").annotate(
        wording=Subquery(StoredPassage.objects.filter(key=OuterRef("passage")).values("wording")),
        purged=In(_hex(F("version__text")), purges),
    )
    for citation in streamed(citations, "Checking citations", progress):
        passage = StoredPassage(key=citation.passage, wording=citation.wording)
        if citing.said(citation) != citation.event.data:
            yield f"The {citation} is not the one in the trail."
        elif citation.digest != passage.digest and not citation.purged:
            yield f"The passage behind the {citation} was changed."


def _hex(uuid: Combinable) -> Replace:
    """SQLite stores an id without the hyphens that it has in an event."""
    return Replace(_text(uuid), Value("-"), output_field=TextField())


def _text(value: Combinable) -> Cast:
    return Cast(value, TextField())
