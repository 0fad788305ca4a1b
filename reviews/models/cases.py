"""Cases, their immutable revisions, and what people made of them."""

import unicodedata
from functools import cached_property
from uuid import uuid4

from django.contrib.auth.models import User
from django.db import models
from django.db.models import Q
from django.urls import reverse

from ledger import access
from ledger.command import Command
from ledger.models import AppendOnly, BillHeader, Entity, Operation
from ledger.states import State
from reviews.models.documents import Document


class Status(models.TextChoices):
    OPEN = "open"
    APPROVED = "approved"
    REJECTED = "rejected"
    WITHDRAWN = "withdrawn"  # by the side that proposed it


TURNED_AWAY = (Status.REJECTED, Status.WITHDRAWN)

# Approved, and then not written through nobody's wish: someone has to try again, or reject it.
COMES_BACK = (State.BLOCKED, State.REJECTED, State.NOT_APPLIED)
CAME_BACK = Q(operation__state__in=COMES_BACK)
NEEDS_A_PERSON = Q(status=Status.OPEN) | CAME_BACK


def folded(text: str) -> str:
    """Letters and digits only, so that "inv-8420" finds "INV 8420" and "muller" finds "Müller"."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.casefold())))


def searchable(*texts: str) -> str:
    return " ".join(map(folded, dict.fromkeys(texts)))


class CaseQuerySet(models.QuerySet["Case"]):
    def visible_to(self, caller: access.Caller) -> "CaseQuerySet":
        return self.filter(entity__in=access.entities(caller, *access.READS_CASES))


class Case(BillHeader):
    """One supplier invoice being decided. Its columns describe the revision that stands."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    entity = models.ForeignKey(Entity, models.PROTECT, related_name="cases")
    revision = models.PositiveIntegerField(default=0)
    digest = models.CharField(max_length=64, db_index=True, default="")
    status = models.CharField(max_length=10, choices=Status)
    verdict = models.CharField(max_length=10)
    codes = models.JSONField(default=list)
    authors = models.JSONField(default=list)
    searchable = models.TextField(blank=True)  # number, vendor and orders, folded
    vendor_name = models.TextField(blank=True)
    due_date = models.DateField(null=True)
    operation = models.OneToOneField(Operation, models.PROTECT, null=True, related_name="+")
    owner = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")  # or the pool
    question = models.TextField(blank=True)  # set while it is back with its proposer
    created_at = models.DateTimeField()
    decided_at = models.DateTimeField(null=True)
    checked_at = models.DateTimeField(null=True)  # when the ERP last bore its evidence out
    recheck_at = models.DateTimeField(null=True)  # when a worker next reads it again

    objects = CaseQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index("entity", "status", "created_at", name="case_status"),
            models.Index("entity", "vendor", "loose_number", name="case_number"),
            models.Index("entity", "vendor", "date", name="case_date"),
            models.Index("recheck_at", condition=Q(recheck_at__isnull=False), name="case_recheck"),
        ]

    def __str__(self) -> str:
        return f"{self.invoice} from {self.vendor}"

    def get_absolute_url(self) -> str:
        return reverse("case", args=[self.pk])

    def latest(self) -> "Proposal":
        return self.proposals.get(revision=self.revision)


class Proposal(AppendOnly):
    id = models.UUIDField(primary_key=True, default=uuid4)
    case = models.ForeignKey(Case, models.PROTECT, related_name="proposals")
    revision = models.PositiveIntegerField()
    invoice = models.JSONField()  # as proposed
    content = models.CharField(max_length=64, db_index=True)  # `Invoice.content`
    revises = models.CharField(max_length=64, blank=True)
    document = models.ForeignKey(Document, models.PROTECT, null=True, related_name="proposals")
    stored_command = models.JSONField()
    digest = models.CharField(max_length=64, unique=True)
    findings = models.JSONField()
    rows = models.JSONField()  # ordered, received and billed, for each of the bill's lines
    evidence = models.JSONField()
    author = models.CharField(max_length=200)
    created_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint("case", "revision", name="proposal_revision")]

    def __str__(self) -> str:
        return f"revision {self.revision} of {self.case}"

    @cached_property
    def command(self) -> Command:
        return Command.model_validate(self.stored_command)


class Rejection(AppendOnly):
    proposal = models.OneToOneField(Proposal, models.PROTECT, related_name="rejection")
    reviewer = models.ForeignKey(User, models.PROTECT, related_name="+")
    reason = models.TextField()
    rejected_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"rejection of {self.proposal}"
