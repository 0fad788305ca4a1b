"""An e-mail's words and files, including those of the messages that it forwards."""

import base64
import datetime as dt
import email
import io
import itertools
import mimetypes
import re
from collections.abc import Iterator
from dataclasses import dataclass
from email.errors import MessageError
from email.message import EmailMessage
from email.policy import EmailPolicy
from typing import Any, NamedTuple

from reviews.readers import limits, markup, media
from reviews.readers.media import is_message
from reviews.readers.reading import NotReadable
from reviews.readers.stored import Json, storable

__all__ = ["Attachment", "Message", "is_message", "parse"]

MAX_MEGABYTES = 30  # room for a file of the largest size, in base64
MAX_PARTS = 200
MAX_DEPTH = 20  # each forwarding takes two levels or three
MAX_HEADER = 2000  # characters; the standard library is slow on far longer ones
MAX_LINES = 600_000  # 30 MB of base64 has 400,000
MAX_TEXT = 200_000  # characters kept of the body
SMALLEST_PAGE = 500  # pixels on the shorter side. A picture in the text below that is a logo
SEALS = {"pkcs7-signature", "x-pkcs7-signature", "pgp-signature", "pgp-keys"}
ENCRYPTED = {"multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"}
# The standard library reports a malformed header in all of these ways.
MALFORMED = (MessageError, ValueError, LookupError, AttributeError, OverflowError, RecursionError)


class Attachment(NamedTuple):
    name: str
    content: bytes


@dataclass(frozen=True)
class Message:
    """The sender is what the message claims: anybody can write any address there."""

    sender: str
    subject: str
    date: dt.datetime | None
    message_id: str
    text: str
    attachments: tuple[Attachment, ...]

    def as_json(self) -> Json:
        files = [[name, base64.b64encode(content).decode()] for name, content in self.attachments]
        return vars(self) | {"date": self.date and self.date.isoformat(), "attachments": files}

    @classmethod
    def from_json(cls, said: Json) -> "Message":
        files = (Attachment(name, base64.b64decode(text)) for name, text in said["attachments"])
        date = said["date"] and dt.datetime.fromisoformat(said["date"])
        fields: Json = said | {"date": date, "attachments": tuple(files)}
        return cls(**fields)


class _Policy(EmailPolicy):
    def header_fetch_parse(self, name: str, value: str) -> Any:
        value = value[:MAX_HEADER].strip()
        try:
            return super().header_fetch_parse(name, value)
        except MALFORMED:  # a mangled sender or date must not cost the invoice
            return value


def parse(content: bytes) -> Message:
    limits.check_size(content, MAX_MEGABYTES)
    if not is_message(content):
        raise NotReadable("The file is not an e-mail: it does not start with an e-mail's headers.")
    if max(content.count(b"\n"), content.count(b"\r")) > MAX_LINES:
        raise NotReadable(f"The e-mail has more than the limit of {MAX_LINES:,} lines.")
    try:
        return _message(content)
    except MALFORMED as error:
        raise NotReadable("The e-mail is broken: its headers or parts make no sense.") from error


def _message(content: bytes) -> Message:
    counter = itertools.count()

    def part(policy: Any = None) -> EmailMessage:
        if next(counter) > MAX_PARTS:
            raise NotReadable(f"The e-mail has more than the limit of {MAX_PARTS} parts.")
        return EmailMessage(policy)

    root = _parsed(content, _Policy(message_factory=part))
    found = list(_contents(root, 0))
    files = {each.content: each for each in found if isinstance(each, Attachment)}
    text = "\n\n".join(each for each in found if isinstance(each, str) and each)
    date = getattr(root["date"], "datetime", None)
    return Message(
        sender=_header(root, "from"),
        subject=_header(root, "subject"),
        date=date and date.replace(tzinfo=date.tzinfo or dt.UTC),
        message_id=_header(root, "message-id"),
        text=storable(text[:MAX_TEXT]),
        attachments=tuple(files.values()),
    )


def _parsed(content: bytes, policy: Any) -> Any:
    return email.message_from_bytes(content.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=policy)


def _header(message: EmailMessage, name: str) -> str:
    return storable(" ".join(str(message.get(name, "")).split()))


def _contents(part: Any, depth: int) -> Iterator[str | Attachment]:
    if depth > MAX_DEPTH:
        raise NotReadable(f"The e-mail is nested deeper than the limit of {MAX_DEPTH} levels.")
    if part.get_content_type() in ENCRYPTED:
        raise NotReadable("The e-mail is encrypted or sealed. Save its attachment and upload that.")
    if not part.is_multipart():
        yield from _leaf(part, depth)
        return
    inside = [each for child in part.get_payload() for each in _contents(child, depth + 1)]
    if part.get_content_subtype() == "alternative":  # the same words again, the plainest first
        yield next((each for each in inside if isinstance(each, str) and each), "")
        inside = [each for each in inside if isinstance(each, Attachment)]
    yield from inside


def _leaf(part: Any, depth: int) -> Iterator[str | Attachment]:
    content, name = part.get_payload(decode=True) or b"", part.get_filename() or ""
    kind = media.type_of(content)
    is_text = part.get_content_type() in {"text/plain", "text/html"} and kind != media.PDF
    if is_text and not name and not part.is_attachment():
        yield _text(part)
    elif kind == media.MESSAGE:
        yield from _contents(_parsed(content, part.policy), depth + 1)
    elif part.get_content_subtype() not in SEALS and not _is_logo(part, content, kind):
        name = "".join(filter(str.isprintable, re.split(r"[/\\]", name)[-1])).strip()[-200:]
        yield Attachment(name or f"attachment{mimetypes.guess_extension(kind) or ''}", content)


def _text(part: Any) -> str:
    try:
        text: str = part.get_content()
    except LookupError:  # its files matter more than its words
        return "[Text in an unknown character set.]"
    if part.get_content_subtype() == "html":
        text = markup.removed(text[: 5 * MAX_TEXT])
    return "\n".join(text.splitlines()).strip()


def _is_logo(part: Any, content: bytes, kind: str) -> bool:
    if part.is_attachment() and not part["content-id"]:
        return False
    if not kind.startswith("image/"):
        return kind != media.PDF and part.get_content_maintype() == "image"  # a GIF, an SVG
    from PIL import Image

    try:  # reads the header only, and no pixels
        with Image.open(io.BytesIO(content), formats=[kind.removeprefix("image/")]) as picture:
            return min(picture.size) < SMALLEST_PAGE
    except (OSError, ValueError, Image.DecompressionBombError):
        return False  # kept, so that reading it says what is wrong
