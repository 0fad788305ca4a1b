"""Logging in: one session for all of a process's reads, and a new one for each write."""

import base64
import hashlib
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from ledger.erp import http
from ledger.erp.deadline import deadline, seconds_left
from ledger.erp.port import Unreadable
from ledger.erp.tryton import wire
from ledger.erp.tryton.settings import TrytonSettings

# Six failures within this long lock the user out, right password or not, and every further try
# extends the lock. So a refused password is not offered again until Tryton has forgotten it.
REFUSED_LOGIN_SECONDS = 300
ACCEPTED_LOGIN_SECONDS = 1  # for so long after one, logins need not take turns
LOGOUT_SECONDS = 2  # tidiness must not hold up a reply that is already known
LOGIN_REFUSALS = {
    401: "Tryton refused the login or password of {login}.",
    429: "Tryton has locked out {login} after too many failed logins.",
}


@dataclass(frozen=True)
class Session:
    authorization: str = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

    def send(
        self, settings: TrytonSettings, method: str, params: Sequence[Any]
    ) -> tuple[http.Answer, str]:
        return wire.send(settings, method, params, self.authorization, self.secrets)


@dataclass
class _Login:
    """What this process knows about one address, login and password."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    shared: Session | None = None
    refusal: str = ""
    refused_until: float = 0
    trusted_until: float = 0


_logins: dict[tuple[str, str, bytes], _Login] = {}


def shared(settings: TrytonSettings, instead_of: Session | None = None) -> Session:
    """Threads that all find one session dead replace it once between them."""
    login = _known(settings)
    if (session := login.shared) and session is not instead_of:
        return session
    with _turn(settings, login):
        if login.shared is None or login.shared is instead_of:
            login.shared = _log_in(settings, login)
        return login.shared


@contextmanager
def fresh(settings: TrytonSettings) -> Iterator[Session]:
    """Tryton will not post for a session that has been idle, and a write is never sent twice."""
    login = _known(settings)
    with _turn(settings, login):
        session = None if time.monotonic() < login.trusted_until else _log_in(settings, login)
    session = session or _log_in(settings, login)  # a batch's writes must not queue for this
    try:
        yield session
    finally:  # Tryton keeps a session for a month, and goes through a user's on every call
        with suppress(Unreadable), deadline(LOGOUT_SECONDS):
            session.send(settings, "common.db.logout", [])


def _known(settings: TrytonSettings) -> _Login:
    password = hashlib.sha256(settings.secret().encode(errors="replace")).digest()
    return _logins.setdefault((settings.url, settings.login, password), _Login())


@contextmanager
def _turn(settings: TrytonSettings, login: _Login) -> Iterator[None]:
    """One login at a time, so that a wrong password counts once and not once for each thread."""
    if not login.lock.acquire(timeout=max(0, min(seconds_left(), settings.timeout_seconds))):
        raise Unreadable("Logging in to Tryton took too long.")
    try:
        yield
    finally:
        login.lock.release()


def _log_in(settings: TrytonSettings, login: _Login) -> Session:
    if time.monotonic() < login.refused_until:
        raise Unreadable(login.refusal)
    password = settings.secret()
    params = [settings.login, {"password": password}]
    answer, request_id = wire.send(settings, "common.db.login", params, "", [password])
    if answer.status in LOGIN_REFUSALS:
        login.refusal = LOGIN_REFUSALS[answer.status].format(login=settings.login)
        login.refused_until = time.monotonic() + REFUSED_LOGIN_SECONDS
        raise Unreadable(login.refusal)
    match wire.result(answer, request_id):
        case [int(user), str(token), *_]:
            login.trusted_until = time.monotonic() + ACCEPTED_LOGIN_SECONDS
            credentials = base64.b64encode(f"{settings.login}:{user}:{token}".encode()).decode()
            return Session(f"Session {credentials}", (credentials, token, password))
    raise Unreadable("Tryton's reply to the login holds no session.")
