"""Rule 11: a resend is safe only where the ERP itself would refuse the second bill."""

import datetime as dt

from ledger.erp.port import Settings
from ledger.outcome import History


def unsafe_to_resend(known: History, settings: Settings, now: dt.datetime) -> str | None:
    if known.command.action == "void":
        return None  # voiding twice is voiding once
    if known.bills():
        return "Its bill has been seen in the ERP."
    if not settings.unique_key:
        return "This ERP would accept a second bill with the same write key."
    if (last := resend_until(known, settings)) and now > last:
        return "The ERP may have forgotten the write key by the time a resend lands."
    return None


def resend_until(known: History, settings: Settings) -> dt.datetime | None:
    """The key must outlive the slowest resend, counted from the earliest first arrival."""
    if settings.key_retention_seconds is None:
        return None
    first = min(sent.earliest or sent.deadline for sent in known.sends)
    spare = settings.key_retention_seconds - settings.timeout_seconds - settings.settle_seconds
    return first + dt.timedelta(seconds=spare)
