"""Shares of a web process's threads, so that slow requests always leave some for the pages."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic, sleep

from ledger.refusals import Refusal

FIRST_PAUSE, LONGEST_PAUSE = 0.02, 0.5  # seconds


class Busy(Refusal):
    """Nothing is wrong with the request, and the same one will do later."""

    status = 429
    retry_after = 2  # seconds


class Share:
    def __init__(self, size: int) -> None:
        self.size, self._taken, self._lock = size, 0, threading.Lock()

    def take(self) -> bool:
        with self._lock:
            room = self._taken < self.size
            self._taken += room
            return room

    def give_back(self) -> None:
        with self._lock:
            self._taken -= 1


waiting, reading_erp = Share(8), Share(4)  # of the 16 that a web process has by default


def divide(threads: int) -> None:
    waiting.size, reading_erp.size = threads // 2, max(1, threads // 4)


def wait_until(done: Callable[[], bool], seconds: float) -> bool:
    """Whether it came true in time. With no thread to spare, it refuses to wait at all."""
    if done():
        return True
    if not waiting.take():
        raise Busy("Too many requests are waiting on this server.")
    try:
        deadline, pause = monotonic() + seconds, FIRST_PAUSE
        while (left := deadline - monotonic()) > 0:
            sleep(min(pause, left))
            if done():
                return True
            pause = min(2 * pause, LONGEST_PAUSE)
        return False
    finally:
        waiting.give_back()


@contextmanager
def turn_at_the_erp(patience: float = 5) -> Iterator[None]:
    """An agent's tool calls come in bursts, so a look-up queues briefly before it is refused."""
    if not wait_until(reading_erp.take, patience):
        raise Busy("Too many look-ups are waiting for the ERP.")
    try:
        yield
    finally:
        reading_erp.give_back()
