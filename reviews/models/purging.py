from django.db import models

from ledger.models import Entity


class PurgeMark(models.Model):
    """How far an entity has been purged, so that the hourly purge need not search its history."""

    entity = models.OneToOneField(Entity, models.PROTECT, primary_key=True, related_name="+")
    reached = models.DateTimeField()  # whatever was last touched before this has been purged

    def __str__(self) -> str:
        return f"{self.entity_id} purged to {self.reached}"
