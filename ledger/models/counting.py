from django.db import models


class CountedHour(models.Model):
    """The operations written in one hour, as last counted. A cache, and no record."""

    start = models.DateTimeField(primary_key=True)
    counted_to = models.DateTimeField()  # the hour's end, once it is over
    checked_at = models.DateTimeField()  # when it was last counted from its start
    counts = models.JSONField()  # by "linked" or "unlinked", then by entity

    def __str__(self) -> str:
        return f"hour from {self.start}"
