"""A package's manifest: listing and sealing its files, and holding them against both."""

from reviews.auditing import seal
from reviews.auditing.contents import (
    MANIFEST,
    SEAL,
    Broken,
    Files,
    Manifest,
    as_file,
    parse,
    sha256,
)


def sealing(files: Files, made_at: str, made_by: str, key: str) -> Files:
    """The two files to add."""
    manifest = Manifest(
        format=1,
        made_at=made_at,
        made_by=made_by,
        public_key=seal.public_key(key),
        files={name: sha256(content) for name, content in sorted(files.items())},
    )
    content = as_file(manifest.as_json())
    return {MANIFEST: content, SEAL: seal.sign(content, key)}


def verified(files: Files, public_key: str | None, keys: list[str]) -> Manifest:
    """Raises `Broken` unless the files are those that were sealed, and by any key that is given."""
    manifest = parse(files, MANIFEST, Manifest)
    if SEAL not in files:
        raise Broken(f"{SEAL} is missing.")
    if not seal.verifies(files[MANIFEST], files[SEAL], manifest.public_key):
        raise Broken(f"{MANIFEST} or {SEAL} was changed.")
    if public_key and manifest.public_key != public_key:
        raise Broken(f"It was sealed with another key than --key: {manifest.public_key}.")
    if keys and manifest.public_key not in map(seal.public_key, keys):
        raise Broken("It was sealed with another key than ERPCONTROL_SIGNING_KEY gives.")
    _require_listed(files, manifest)
    return manifest


def _require_listed(files: Files, manifest: Manifest) -> None:
    for name, expected in manifest.files.items():
        if name not in files:
            raise Broken(f"{name} is missing.")
        if sha256(files[name]) != expected:
            raise Broken(f"{name} was changed.")
    if added := files.keys() - manifest.files.keys() - {MANIFEST, SEAL}:
        raise Broken(f"{min(added)} was added.")
