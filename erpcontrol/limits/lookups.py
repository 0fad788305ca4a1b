"""An allowance for reading the ERP on an agent's word. Dispatch needs that ERP's quota too."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import time

from django.conf import settings

from erpcontrol.limits import counters, threads
from erpcontrol.limits.counters import WINDOW
from ledger.models import Token

ONE_IN = 10  # of a token's requests


@contextmanager
def rationed(token: Token) -> Iterator[None]:
    allowed = settings.REQUESTS_A_SECOND["token"] * WINDOW // ONE_IN
    window, spent = divmod(int(time()), WINDOW)
    if counters.shared().add(f"look-ups:{token.pk}", window) > allowed:
        busy = threads.Busy(f"The limit is {allowed:,} look-ups in {WINDOW} seconds.")
        busy.retry_after = WINDOW - spent
        raise busy
    with threads.turn_at_the_erp():
        yield
