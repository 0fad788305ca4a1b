"""Simulated time. It jumps from one planned thing to the next."""

import datetime as dt
import heapq
from collections.abc import Callable
from itertools import count

START = dt.datetime(2026, 9, 15, 9, tzinfo=dt.UTC)
TICK = dt.timedelta(microseconds=100)


class Agenda:
    def __init__(self) -> None:
        self._now = START
        self._planned: list[tuple[dt.datetime, int, Callable[[], object]]] = []
        self._order = count()

    def now(self) -> dt.datetime:
        """No two readings are equal, as on a real clock."""
        self._now += TICK
        return self._now

    def timestamp(self) -> float:
        return self.now().timestamp()

    @property
    def empty(self) -> bool:
        return not self._planned

    def after(self, seconds: float, act: Callable[[], object]) -> None:
        when = self._now + dt.timedelta(seconds=seconds)
        heapq.heappush(self._planned, (when, next(self._order), act))

    def run_for(self, seconds: float) -> None:
        end = self._now + dt.timedelta(seconds=seconds)
        while self._planned and self._planned[0][0] <= end:
            when, _, act = heapq.heappop(self._planned)
            self._now = max(self._now, when)
            act()
        self._now = max(self._now, end)
