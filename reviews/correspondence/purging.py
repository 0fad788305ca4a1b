"""Retention for texts: their files and passages go. Versions, citations and digests stay."""

import datetime as dt
import logging

from django.db.models import Exists, OuterRef, Q, QuerySet

from ledger import audit, clock
from ledger.models import Entity
from reviews.correspondence import index, originals
from reviews.models import Case
from reviews.models.correspondence import POLICY_TEXT, Citation, StoredPassage, Text, TextVersion
from reviews.storage import StorageDown

logger = logging.getLogger(__name__)


def due(entity: Entity, cutoff: dt.datetime, closed: QuerySet[Case]) -> QuerySet[Text]:
    """`closed` are the cases past their period. A policy text holds until it is withdrawn."""
    recent = TextVersion.objects.filter(text=OuterRef("pk"), added_at__gte=cutoff)
    citations = Citation.objects.filter(version__text=OuterRef("pk"))
    case_closed = Exists(closed.filter(pk=OuterRef("case")))
    needed = citations.filter(~case_closed | Q(event__at__gte=cutoff))
    return Text.objects.filter(
        ~Exists(recent),
        ~Exists(needed),
        Q(case=None) | case_closed,
        ~POLICY_TEXT | Q(withdrawn_at__lt=cutoff),
        entity=entity,
        purged_at=None,
    )


def purge(entity: Entity, text: Text, actor: str) -> None:
    """Under the entity's lock."""
    StoredPassage.objects.filter(version__text=text).delete()
    Text.objects.filter(pk=text.pk).update(purged_at=clock.now(), to_delete=True)
    data = {"source": str(text.pk), "days": entity.retention_days}
    audit.record(entity.code, "text.purged", actor, data)


def undeleted() -> QuerySet[Text]:
    return Text.objects.filter(to_delete=True)


def delete_files() -> None:
    """After the events have committed. What storage refuses is tried again at the next purge."""
    if texts := list(undeleted().only("pk")):
        index.forget_deleted()
    for text in texts:
        try:
            for file in text.versions.values_list("file", flat=True):
                originals.delete(file)
        except StorageDown:
            logger.warning("The files of purged %s are not deleted yet.", text)
        else:
            undeleted().filter(pk=text.pk).update(to_delete=False)
