"""Who may do what, where, and under which rules."""

import datetime as dt
from functools import cached_property

from django.contrib.auth.models import User
from django.db import models

from ledger.erp import adapters
from ledger.erp.port import Reader, Settings
from ledger.models.base import AppendOnly
from ledger.policy import Rules


class Mode(models.TextChoices):
    SHADOW = "shadow"
    LIVE = "live"
    PAUSED = "paused"


class Role(models.TextChoices):
    CLERK = "clerk"
    REVIEWER = "reviewer"
    OPERATOR = "operator"
    AUDITOR = "auditor"
    ADMIN = "admin"


class Destination(AppendOnly):
    """One version of one ERP environment."""

    name = models.CharField(max_length=64)
    version = models.PositiveIntegerField()
    data = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint("name", "version", name="destination_version")]

    def __str__(self) -> str:
        return f"{self.name} v{self.version}"

    @cached_property
    def settings(self) -> Settings:
        return adapters.parse_settings(self.data)

    @property
    def timeout(self) -> dt.timedelta:
        return dt.timedelta(seconds=self.settings.timeout_seconds)

    @property
    def settle(self) -> dt.timedelta:
        return dt.timedelta(seconds=self.settings.settle_seconds)


class Entity(models.Model):
    """A legal company. Its row is the lock that orders all of its decisions."""

    code = models.CharField(primary_key=True, max_length=64)
    name = models.CharField(max_length=200, blank=True)
    mode = models.CharField(max_length=10, choices=Mode, default=Mode.SHADOW)
    destination = models.ForeignKey(Destination, models.PROTECT, related_name="entities")
    policy_version = models.PositiveIntegerField(default=0)
    operator = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    alert_minutes = models.PositiveIntegerField(default=60)  # how long an operation may stay open
    paused_from = models.CharField(max_length=10, choices=Mode, blank=True)  # what resuming gives
    restored_at = models.DateTimeField(null=True)  # set until it is resumed after a restore

    class Meta:
        ordering = ["code"]

    def __str__(self) -> str:
        return self.code

    @cached_property
    def rules(self) -> Rules:
        return Rules.model_validate(self.policies.get(version=self.policy_version).rules)

    @property
    def in_shadow(self) -> bool:
        """A restore pauses shadow entities too, and must not let their approvals queue up."""
        return Mode.SHADOW in {self.mode, self.paused_from}

    def reader(self) -> Reader:
        settings = self.destination.settings
        return adapters.named(settings.adapter).reader(settings, self.code)


class Policy(AppendOnly):
    entity = models.ForeignKey(Entity, models.PROTECT, related_name="policies")
    version = models.PositiveIntegerField()
    rules = models.JSONField()
    author = models.CharField(max_length=200)
    reason = models.TextField()
    decided_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint("entity", "version", name="policy_version")]

    def __str__(self) -> str:
        return f"{self.entity_id} policy v{self.version}"


class Grant(models.Model):
    user = models.ForeignKey(User, models.PROTECT, related_name="grants")
    entity = models.ForeignKey(Entity, models.PROTECT, related_name="grants")
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint("user", "entity", "role", name="one_grant")]

    def __str__(self) -> str:
        return f"{self.role} in {self.entity_id}"


class Token(models.Model):
    """Lets a program propose and read. The secret itself is never stored."""

    name = models.CharField(max_length=100)
    hashed = models.CharField(max_length=64, unique=True)
    entities = models.ManyToManyField(Entity, related_name="tokens")
    owner = models.ForeignKey(User, models.PROTECT, null=True, related_name="tokens")
    created_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name
