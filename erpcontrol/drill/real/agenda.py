"""Real time: one thread that does each planned thing once it is due."""

import logging
import sched
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from django.db import close_old_connections

from ledger.refusals import Refusal

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.05


class Agenda:
    def __init__(self) -> None:
        self._planned = sched.scheduler()
        self._unfinished: set[object] = set()
        threading.Thread(target=self._run, daemon=True).start()

    @property
    def empty(self) -> bool:
        return not self._unfinished

    def after(self, seconds: float, act: Callable[[], object]) -> None:
        self._unfinished.add(entry := object())
        self._planned.enter(seconds, 0, partial(self._do, entry, act))

    def _do(self, entry: object, act: Callable[[], object]) -> None:
        attempt(act)
        self._unfinished.remove(entry)

    def _run(self) -> None:
        while True:
            self._planned.run(blocking=False)
            time.sleep(TICK_SECONDS)


def attempt(act: Callable[[], object]) -> None:
    """A person who is turned down leaves it at that. Any other failure is for the judge."""
    try:
        with suppress(Refusal):
            act()
    except Exception:
        logger.exception("A person's action failed.")
        close_old_connections()
