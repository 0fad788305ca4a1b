"""A package's files as a ZIP, and back, whichever program zipped them last."""

import re
import zipfile
import zlib
from io import BytesIO
from pathlib import Path

from reviews.auditing.contents import MANIFEST, Broken, Files

MAX_BYTES = 256 * 1024 * 1024  # packed or unpacked: a package is checked in memory
MAX_FILES = 10_000

# What Finder and Explorer add to a folder that they show or zip.
_LITTER = re.compile(r"__MACOSX/(.*/)?\._[^/]*|(.*/)?(\.DS_Store|Thumbs\.db|desktop\.ini)")


def write(files: Files) -> bytes:
    packed = BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def read(path: Path) -> tuple[Files, list[str]]:
    """The files by their names in the package, and the names of the litter that was left out."""
    files = _unzip(_load(path))
    litter = [name for name in files if _LITTER.fullmatch(name)]
    return _from_root({name: files[name] for name in files.keys() - litter}), litter


def _load(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            packed = file.read(MAX_BYTES + 1)
    except IsADirectoryError:
        raise Broken("It is a folder. Give the ZIP file, or zip the folder again.") from None
    except OSError as error:
        raise Broken(f"{error.strerror}.") from None
    if not packed:
        raise Broken("The file is empty.")
    if len(packed) > MAX_BYTES:
        raise Broken(f"The file is over {MAX_BYTES >> 20} MB, which no package is.")
    return packed


def _unzip(packed: bytes) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    try:
        with zipfile.ZipFile(BytesIO(packed)) as archive:
            _require_bounded(archive.infolist())
            for member in archive.infolist():
                name = member.filename.replace("\\", "/")  # as PowerShell writes them
                if name in files:  # a person and this check could each read a different one
                    raise Broken(f"{name} is in the ZIP twice.")
                with archive.open(member) as file:
                    content = file.read(member.file_size + 1)  # the stated size may be a lie
                if content or not name.endswith("/"):
                    files[name] = content
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OverflowError, RuntimeError) as e:
        raise Broken(f"It is not a ZIP file, or is damaged or cut short ({e}).") from None
    return files


def _require_bounded(members: list[zipfile.ZipInfo]) -> None:
    if len(members) > MAX_FILES:
        raise Broken(f"The ZIP holds over {MAX_FILES:,} files, which no package does.")
    if sum(member.file_size for member in members) > MAX_BYTES:
        raise Broken(f"The ZIP unpacks to over {MAX_BYTES >> 20} MB, which no package does.")
    for member in members:
        # Python cannot bound what the other methods unpack to.
        usual = member.compress_type in {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}
        if not usual or member.flag_bits & 1:
            raise Broken("The ZIP has a password or unusual compression. Zip it again plainly.")


def _from_root(files: dict[str, bytes]) -> Files:
    """Zipping the unpacked folder puts its name in front of every file's."""
    manifests = [name for name in files if name.rpartition("/")[2] == MANIFEST]
    if not manifests:
        raise Broken(f"It has no {MANIFEST}, so it is not a whole audit package.")
    root = min(manifests, key=len).removesuffix(MANIFEST)
    for name in sorted(files):
        if not name.startswith(root):
            raise Broken(f"{name} was added.")
    return {name.removeprefix(root): content for name, content in files.items()}
