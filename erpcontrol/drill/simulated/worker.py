"""One worker on one message. It can be stopped at a step and carried on later, or killed there."""

import threading
from contextlib import suppress
from uuid import UUID

from ledger.writing import sweep


class Crash(BaseException):
    """Not an `Exception`, so that none of the ledger's handlers gets to tidy up."""


class Worker:
    """One that may stall has a thread. It and its caller take turns, so nothing is left to luck."""

    def __init__(self, operation: UUID, *others: UUID, may_stall: bool) -> None:
        self.operation, self._others, self.may_stall = operation, others, may_stall
        self._its_turn, self._our_turn = threading.Semaphore(0), threading.Semaphore(0)
        self._killed = False
        self._error: Exception | None = None
        if may_stall:
            threading.Thread(target=self._in_thread, daemon=True).start()

    def run(self) -> None:
        """Until it ends or stalls."""
        if not self.may_stall:
            return self._work()
        self._its_turn.release()
        self._our_turn.acquire()
        if self._error:
            raise self._error

    def stall(self) -> None:
        """Called from inside the worker. Returns when it is run again."""
        self._our_turn.release()
        self._its_turn.acquire()
        if self._killed:
            raise Crash

    def kill(self) -> None:
        """For one that is stalled."""
        self._killed = True
        self.run()

    def _in_thread(self) -> None:
        self._its_turn.acquire()
        try:
            self._work()
        except Exception as error:  # noqa: BLE001 - `run` raises it in the caller's thread
            self._error = error
        finally:
            self._our_turn.release()

    def _work(self) -> None:
        with suppress(Crash):
            sweep.advance(self.operation, *self._others)
