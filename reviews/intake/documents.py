"""Keeping a supplier's file, unchanged, under its SHA-256."""

import hashlib

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from ledger import access, audit, clock
from ledger.models import Role
from reviews.intake import formats
from reviews.intake.reading import NotReadable, Reading
from reviews.models import Document


def keep(caller: access.Caller, entity: str, name: str, content: bytes) -> Document:
    """The same bytes again are the same document. A file that cannot be read is not kept."""
    access.require(caller, Role.CLERK, entity)
    formats.read(content)
    sha256 = hashlib.sha256(content).hexdigest()
    stored = _store(sha256, content)  # before the lock: storage may be across a network
    with access.locked(entity) as locked:
        access.require(caller, Role.CLERK, entity)
        actor = access.actor(caller)
        facts = {"name": name, "file": stored, "uploaded_by": actor, "uploaded_at": clock.now()}
        document, new = locked.documents.get_or_create(sha256=sha256, defaults=facts)
        if new:
            audit.record(entity, "document.uploaded", actor, {"name": name, "sha256": sha256})
    return document


def read(document: Document) -> Reading:
    try:
        with document.file.open("rb") as file:
            return formats.read(file.read())
    except FileNotFoundError as error:
        raise NotReadable(f"{document.name} is missing from storage. Upload it again.") from error


def _store(sha256: str, content: bytes) -> str:
    name = f"{sha256[:2]}/{sha256}"
    # A crash can leave part of a file under the name; storage then picks one beside it.
    if default_storage.exists(name) and default_storage.size(name) == len(content):
        return name
    return default_storage.save(name, ContentFile(content))
