"""A batch's concurrent calls, made one by one in an order that the seed decides."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from random import Random
from typing import Any


class Threads:
    def __init__(self, random: Random) -> None:
        self._random = random
        self._unmade: dict[Future[Any], Callable[[], object]] = {}

    def submit(self, call: Callable[[], object]) -> Future[Any]:
        future: Future[Any] = Future()
        self._unmade[future] = call
        return future

    def ended(self, calls: Sequence[Future[Any]]) -> list[Future[Any]]:
        """Often all of them, as with a quick ERP; else any few, while the rest are slow."""
        count = self._random.choice([len(calls), self._random.randint(1, len(calls))])
        chosen = self._random.sample(calls, count)
        for future in chosen:
            try:
                future.set_result(self._unmade.pop(future)())
            except Exception as error:  # noqa: BLE001 - as a thread pool does
                future.set_exception(error)
        return chosen
