"""A text's files as they came. Each text has a folder of its own, so a purge takes no other's."""

import hashlib
from uuid import UUID

from reviews import storage
from reviews.intake.documents import Missing, Purged
from reviews.models.correspondence import TextVersion


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def store(text: UUID, content: bytes) -> str:
    """Gives its name in storage. That may cross a network, so call it before taking a lock."""
    return storage.save(f"texts/{text}/{sha256(content)}", content)


def content_of(version: TextVersion) -> bytes:
    if version.text.purged_at:
        raise Purged(f"It was purged after its retention period. Its SHA-256 was {version.sha256}.")
    content = storage.load(version.file) or b""
    if sha256(content) != version.sha256:
        raise Missing(f"{version.name} is missing from storage, or has been changed there.")
    return content


def delete(file: str) -> None:
    storage.delete(file)
