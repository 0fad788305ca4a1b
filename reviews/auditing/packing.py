"""Making a case's package: collect, check, seal, and record who took it."""

from django.contrib.auth.models import User
from django.db.models import Count, Max
from django.template.loader import render_to_string
from django.utils.text import slugify

from ledger import access, audit, clock, keyring, signing
from ledger.command import Command
from ledger.models import Event, Role
from ledger.refusals import Conflict, Refusal
from reviews.auditing import archive, checks, collecting, manifest
from reviews.auditing.contents import MANIFEST, Broken, Contents, Files, as_file, sha256
from reviews.intake.documents import content_of, purged_at
from reviews.models import Case, Document
from reviews.readers.reading import NotReadable


def package(user: User, case: Case) -> bytes:
    """The seal vouches for the case, so one that disagrees with the trail gets no package."""
    with access.locked(case.entity_id):
        access.require(user, Role.AUDITOR, case.entity_id)
        documents = list(
            Document.objects.filter(proposals__case=case).distinct().order_by("sha256")
        )
        records, made_at = collecting.records(case, documents), clock.now()
        records |= collecting.citations(user, case)
        kept = [document for document in documents if not purged_at(document)]
    files = {name: as_file(record) for name, record in records.items()}
    for document in kept:  # after the lock: storage may be a network away
        files[collecting.path_of(document)] = _read(document)
        _require_bounded(files)
    files["README.txt"] = _readme(_checked(files))
    made = made_at.isoformat(timespec="seconds")
    files |= manifest.sealing(files, made, access.actor(user), keyring.in_force())
    _require_bounded(files)
    with access.locked(case.entity_id):
        data = {"manifest": sha256(files[MANIFEST])}
        audit.record(case.entity_id, "package.downloaded", access.actor(user), data, case.id)
    return archive.write(files)


def filename(case: Case) -> str:
    return f"audit-{slugify(f'{case.entity_id} {case.invoice[:40]} {case.id.hex[:8]}')}.zip"


def _read(document: Document) -> bytes:
    try:
        return content_of(document)
    except NotReadable:
        raise Conflict(f"The document {document.name} cannot be read from storage.") from None


def _require_bounded(files: Files) -> None:
    if sum(map(len, files.values())) > archive.MAX_BYTES:
        raise Refusal(f"It would be over {archive.MAX_BYTES >> 20} MB, too large to verify.")


def _checked(files: Files) -> Contents:
    try:
        contents = Contents.of(files)
        _require_no_gap(contents.case.entity)
        checks.require_whole(contents, *keyring.held().values())
        _require_keys_in_their_time(contents)
    except Broken as broken:
        raise Conflict(f"The case does not agree with the audit trail. {broken}") from None
    return contents


def _require_no_gap(chain: str) -> None:
    """A deleted event could have been this case's."""
    found = Event.objects.filter(chain=chain).aggregate(n=Count("*"), last=Max("number", default=0))
    if found["n"] != found["last"]:
        raise Broken(f"Events are missing from the chain of {chain}.")


def _require_keys_in_their_time(contents: Contents) -> None:
    """A retired key vouches for nothing after the rotation that ended it."""
    chain = contents.case.entity
    key = keyring.in_force(chain)
    ends = {
        rotation.data["from"]: rotation.number
        for rotation in reversed(keyring.trusted_rotations(chain))
    }
    for event in contents.signed_events:
        signer = signing.signer(event.signature)
        if signer != signing.key_id(key) and event.number > ends.get(signer, 0):
            raise Broken(f"{event} was signed with a key that was not in force.")


def _readme(contents: Contents) -> bytes:
    bill = Command.model_validate(contents.revisions[-1].command).bill
    context = {"contents": contents, "bill": bill, "total": bill.show(bill.total)}
    return render_to_string("reviews/audit/README.txt", context).encode()
