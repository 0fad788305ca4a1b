"""Two workers and beat, under a supervisor that forks a new one for each that dies."""

import logging
import os
import select
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from erpcontrol.drill.real import worker

logger = logging.getLogger(__name__)

PARTS = ("worker", "worker", "beat")
FREEZE_SECONDS = 1.5
KILL_BEAT, FREEZE = b"b", b"f"


class Fleet:
    """Only the supervisor signals them: it reaps them, so an id that it holds is still theirs."""

    def __init__(self) -> None:
        orders, self._orders = os.pipe()
        self._open, self._lock = True, threading.Lock()
        self._supervisor = _fork(partial(_supervise, orders), closing=self._orders)
        os.close(orders)

    def kill_beat(self) -> None:
        self._order(KILL_BEAT)

    def freeze_workers(self) -> None:
        self._order(FREEZE)

    def close(self) -> None:
        with self._lock:
            if self._open:
                self._open = False
                os.close(self._orders)
                os.waitpid(self._supervisor, 0)

    def _order(self, order: bytes) -> None:
        with self._lock:
            if self._open:
                os.write(self._orders, order)


def _supervise(orders: int) -> None:
    """Until the pipe closes, as it also does when the round's process dies."""
    children: dict[int, str] = {}
    try:
        for part in PARTS:
            children[_fork(partial(worker.run, part), closing=orders)] = part
        while _obey(orders, children):
            _restart_the_dead(orders, children)
    finally:
        for pid in children:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def _obey(orders: int, children: dict[int, str]) -> bool:
    if not select.select([orders], [], [], 0.1)[0]:
        return True
    order = os.read(orders, 1)
    if order == KILL_BEAT:
        _signal(children, "beat", signal.SIGKILL)
    elif order == FREEZE:
        _signal(children, "worker", signal.SIGSTOP)
        time.sleep(FREEZE_SECONDS)
        _signal(children, "worker", signal.SIGCONT)
    return bool(order)


def _signal(children: dict[int, str], part: str, number: int) -> None:
    for pid in (pid for pid, its_part in children.items() if its_part == part):
        os.kill(pid, number)


def _restart_the_dead(orders: int, children: dict[int, str]) -> None:
    for pid in list(children):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            part = children.pop(pid)
            if (code := os.waitstatus_to_exitcode(status)) != -signal.SIGKILL:
                logger.error("A %s ended by itself, with status %s.", part, code)
                time.sleep(1)  # it may never start
            children[_fork(partial(worker.run, part), closing=orders)] = part


def _fork(run: Callable[[], None], closing: int) -> int:
    if pid := os.fork():
        return pid
    try:
        os.close(closing)
        with suppress(SystemExit):
            run()
    except Exception:
        logger.exception("A process of the fleet failed.")
    finally:
        os._exit(1)  # never back into the parent's code
