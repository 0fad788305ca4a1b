"""A document's reading, as a worker stored it."""

from reviews.models import Document
from reviews.models.inbox import StoredReading
from reviews.readers import stored
from reviews.readers.reading import Reading


def reading_of(document: Document) -> Reading | None:
    """None until it has been read, if it cannot be, and once it is purged. Opens no file."""
    row = StoredReading.objects.filter(document=document).first()
    return stored.from_json(row.data) if row else None


def exists(document: Document) -> bool:
    return StoredReading.objects.filter(document=document).exists()


def store(document: Document, reading: Reading) -> None:
    StoredReading(document=document, data=stored.as_json(reading)).save()


def forget(document: Document) -> None:
    StoredReading.objects.filter(document=document).delete()
