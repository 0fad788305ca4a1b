"""One HTTP exchange with an ERP: sent once, bounded in time and size, never redirected."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from typing import Any

import httpx

from ledger.erp.deadline import Transport, deadline, seconds_left
from ledger.erp.port import Reply, Unreadable

MAX_REPLY_BYTES = 64 * 1024 * 1024
MAX_RAW_CHARS = 4000


class NoAnswer(Unreadable):
    """`started` is False only when no byte of the request can have left."""

    def __init__(self, message: str, *, started: bool) -> None:
        super().__init__(message)
        self.started = started

    def as_reply(self) -> Reply:
        return Reply(outcome="unknown" if self.started else "not_started", message=str(self))


@dataclass(frozen=True)
class Answer:
    status: int
    headers: httpx.Headers
    body: bytes
    secrets: Sequence[str]

    def json(self) -> Any:
        """The body with exact numbers, or None if it is not JSON."""
        try:
            return json.loads(self.body, parse_float=Decimal)
        except (ValueError, RecursionError):
            return None

    def quote(self, text: object) -> str:
        """The ERP's words, made safe to store and show."""
        return _quote(str(text), self.secrets)

    @property
    def retry_after(self) -> float | None:
        """In seconds. RFC 9110 allows a number of them, or a date."""
        text = self.headers.get("Retry-After", "").strip()
        if text.isdecimal():
            return float(text[:10])
        date = parsedate_tz(text)
        return max(mktime_tz(date) - time.time(), 0) if date else None

    def unreadable(self, message: str) -> Unreadable:
        error = Unreadable(message)
        error.retry_after = self.retry_after
        return error

    @property
    def raw(self) -> str:
        return self.quote(f"HTTP {self.status} {self.body.decode(errors='replace')}")


class _NoCookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        """Keeps none, and spares every reply a parse under a lock that all threads share."""


class _Client(httpx.Client):
    cookies = _NoCookies()  # type: ignore[override]  # httpx only reads it


@cache
def client() -> httpx.Client:
    """One for each process. It serves every destination, so it keeps no cookies."""
    return _Client(transport=Transport(), follow_redirects=False, timeout=None)  # see `deadline`


def exchange(
    method: str,
    url: str,
    *,
    timeout: float,
    headers: Mapping[str, str],
    secrets: Sequence[str],
    params: Mapping[str, str] | None = None,
    body: Any = None,
    content: str | None = None,  # a body that is encoded already
) -> Answer:
    """Raises `NoAnswer` unless a whole reply arrives. `secrets` are kept out of all it quotes."""
    with deadline(timeout):
        if seconds_left() <= 0:
            raise NoAnswer("The deadline passed before anything was sent.", started=False)
        try:
            with client().stream(
                method, url, headers=headers, params=params, json=body, content=content
            ) as reply:
                answer = Answer(reply.status_code, reply.headers, _read(reply), secrets)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            message = f"Could not connect to the ERP ({error})."
            raise NoAnswer(_quote(message, secrets), started=False) from None
        except httpx.TimeoutException:
            raise NoAnswer("The ERP did not answer in time.", started=True) from None
        except httpx.HTTPError as error:
            message = f"The connection broke before a whole reply came ({type(error).__name__})."
            raise NoAnswer(message, started=True) from None
    del reply.stream  # it points back at the reply, so both would wait for the garbage collector
    return answer


def _read(reply: httpx.Response) -> bytes:
    body = bytearray()
    for chunk in reply.iter_bytes():
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            raise NoAnswer(f"The ERP's reply is over {MAX_REPLY_BYTES >> 20} MB.", started=True)
    return bytes(body)


def _quote(text: str, secrets: Sequence[str]) -> str:
    for secret in filter(None, secrets):
        text = text.replace(secret, "[secret]")
    # PostgreSQL stores neither NUL nor a lone surrogate, and a reply must always be storable.
    return text[:MAX_RAW_CHARS].replace("\0", "").encode(errors="replace").decode()
