"""Keyed signatures, for rows that must not be forgeable with database access alone."""

import hashlib
import hmac

from django.conf import settings

from ledger.values import Json, canonical


def sign(purpose: str, data: Json) -> str:
    """Starts with the key's id, so that a wrong key is told apart from a changed row."""
    message = canonical([purpose, data])
    return f"{key_id()}:{hmac.new(settings.SIGNING_KEY.encode(), message, 'sha256').hexdigest()}"


def verifies(purpose: str, data: Json, signature: str) -> bool:
    try:
        return hmac.compare_digest(sign(purpose, data).encode(), signature.encode())
    except ValueError:  # data with no canonical form was never signed
        return False


def key_id() -> str:
    return hashlib.sha256(f"key id {settings.SIGNING_KEY}".encode()).hexdigest()[:8]
