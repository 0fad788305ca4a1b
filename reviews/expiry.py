"""What is past an entity's retention period. It only reads: `retention` purges."""

import datetime as dt
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q, QuerySet

from ledger import clock
from ledger.models import Breach, Entity, Operation
from ledger.states import UNRESOLVED
from reviews.correspondence import purging
from reviews.models import Case, Explanation, Proposal, Status, Text
from reviews.models.documents import Custody, Document
from reviews.models.inbox import UNFINISHED


@dataclass(frozen=True)
class Expired:
    """With `since`, for an entity that is purged up to then: it searches only the time between."""

    entity: Entity
    cutoff: dt.datetime
    since: dt.datetime | None = None

    @classmethod
    def now(cls, entity: Entity, since: dt.datetime | None = None) -> "Expired":
        now, days = clock.now(), entity.retention_days
        dawn = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)  # nothing is older
        if days is None or days > (now - dawn).days:
            return cls(entity, dawn, since)
        return cls(entity, now - dt.timedelta(days=days), since)

    def cases(self) -> QuerySet[Case]:
        """Decided, with nothing unresolved, and with no change for the whole period."""
        unsettled = Operation.objects.filter(
            Q(state__in=UNRESOLVED) | Q(changed_at__gte=self.cutoff), case_id=OuterRef("pk")
        )
        breaches = Breach.objects.filter(
            Q(closed_at=None) | Q(closed_at__gte=self.cutoff), operation__case_id=OuterRef("pk")
        )
        decided = self.entity.cases.exclude(status=Status.OPEN).filter(decided_at__lt=self.cutoff)
        return decided.filter(~Exists(unsettled), ~Exists(breaches))

    def proposals(self) -> QuerySet[Proposal]:
        closed = self.cases().filter(pk=OuterRef("case"))
        rows = Proposal.objects.filter(Exists(closed)).exclude(evidence=[])
        return rows.filter(case__in=self._touched_cases()) if self.since else rows

    def documents(self) -> QuerySet[Document]:
        closed = self.cases().filter(pk=OuterRef("case"))
        in_use = Proposal.objects.filter(~Exists(closed), document=OuterRef("pk"))
        old = self.entity.documents.filter(uploaded_at__lt=self.cutoff, custody__purged_at=None)
        old = old.exclude(arrival__state__in=UNFINISHED)  # like an open case, it needs someone
        old = old.exclude(custody__uploaded_again_at__gte=self.cutoff).filter(~Exists(in_use))
        return old.filter(pk__in=self._touched_documents()) if self.since else old

    def texts(self) -> QuerySet[Text]:
        return purging.due(self.entity, self.cutoff, self.cases())

    def explained_cases(self) -> QuerySet[Case]:
        return self.cases().filter(pk__in=Explanation.objects.values("proposal__case"))

    def reach(self) -> dt.datetime:
        """The next search's `since`, to be asked before this one.

        Leaving the inbox has no date, so the search is kept open from the oldest document there.
        """
        waiting = self.entity.arrivals.filter(state__in=UNFINISHED)
        uploads = waiting.values_list("document__uploaded_at", flat=True)
        return min(self.cutoff, uploads.order_by("document__uploaded_at").first() or self.cutoff)

    def _touched_cases(self) -> QuerySet[Case, object]:
        """A case expires with the last of these three times, so no other can have done so."""
        between = (self.since, self.cutoff)
        decided = self.entity.cases.filter(decided_at__range=between)
        changed = self.entity.operations.filter(changed_at__range=between)
        closed = self.entity.breaches.filter(closed_at__range=between)
        return decided.values("pk").union(
            changed.values("case_id"), closed.values("operation__case_id")
        )

    def _touched_documents(self) -> QuerySet[Document, object]:
        between = (self.since, self.cutoff)
        uploaded = self.entity.documents.filter(uploaded_at__range=between)
        again = Custody.objects.filter(uploaded_again_at__range=between)
        used = Proposal.objects.filter(case__in=self._touched_cases())
        return uploaded.values("pk").union(again.values("document"), used.values("document"))
