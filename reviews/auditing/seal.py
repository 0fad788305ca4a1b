"""An Ed25519 signature over a package's manifest: checkable by someone who holds no secret."""

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from ledger import signing


def public_key(signing_key: str) -> str:
    return _private_key(signing_key).public_key().public_bytes_raw().hex()


def sign(manifest: bytes, signing_key: str) -> bytes:
    return _private_key(signing_key).sign(manifest)


def verifies(manifest: bytes, signature: bytes, public_key: str) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key)).verify(signature, manifest)
    except InvalidSignature:
        return False
    return True


def _private_key(signing_key: str) -> Ed25519PrivateKey:
    """Derived, so that there is no second secret to keep and back up."""
    return Ed25519PrivateKey.from_private_bytes(signing.derived_key("package", signing_key))
