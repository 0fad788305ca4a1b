"""Runs rounds side by side, a process and a place each, so that their waiting overlaps."""

import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count

import psycopg
import redis

from erpcontrol.drill import report
from erpcontrol.drill.real import place
from erpcontrol.drill.real.exchange import Findings, Plan
from erpcontrol.drill.report import Tally

JOBS = 3  # together they stay within PostgreSQL's default of 100 connections
LARGEST_ROUND = 250
PROGRESS_SECONDS = 10
SILENT_SECONDS = 600  # a round reports every few seconds
STOP_SECONDS = 10


class Stopped(Exception):
    """The drill ended with no verdict."""

    def __init__(self, why: str, status: int = 2) -> None:
        super().__init__(why)
        self.status = status


class Round:
    def __init__(self, seed: int, number: int, operations: int, without: str | None) -> None:
        with ExitStack() as stack:
            own = stack.enter_context(place.throw_away(os.environ))
            self.plan, self._folder = Plan(own, seed, number, operations, without), own.folder
            self.plan.save(own.folder)
            Findings().save(own.folder)
            self._process = stack.enter_context(_process(own))
            self.close = stack.pop_all().close

    def findings(self) -> Findings:
        return Findings.load(self._folder)

    def ended(self) -> bool:
        if status := self._process.poll():
            output = (self._folder / "output").read_text(errors="replace")[-4000:]
            raise Stopped(f"Round {self.plan.number} broke down (status {status}).\n{output}")
        if time.time() - (self._folder / Findings.__name__).stat().st_mtime > SILENT_SECONDS:
            raise Stopped(f"Round {self.plan.number} was silent for {SILENT_SECONDS} seconds.")
        return status == 0


def play(seed: int, wanted: int, jobs: int | None, without: str | None) -> tuple[Tally, bool]:
    """The tally, and whether every round was judged to the end."""
    try:
        with _signals() as heard, ExitStack() as started:
            return _play(seed, wanted, jobs or JOBS, without, heard, started)
    except (place.NotOurs, psycopg.Error, redis.RedisError) as error:
        raise Stopped(f"The drill cannot use this server. {error}") from None


def _play(
    seed: int, wanted: int, jobs: int, without: str | None, heard: list[int], started: ExitStack
) -> tuple[Tally, bool]:
    size = math.ceil(wanted / (jobs * math.ceil(wanted / (jobs * LARGEST_ROUND))))
    total, finished, numbers, shown = Tally(), True, count(1), time.monotonic()
    running: list[Round] = []
    while running or (finished and total.operations < wanted):
        if heard:
            raise Stopped("Interrupted.", 128 + heard[0])
        if finished and len(running) < jobs and total.operations + size * len(running) < wanted:
            running.append(Round(seed, next(numbers), size, without))
            started.callback(running[-1].close)
        for each in [each for each in running if each.ended()]:
            running.remove(each)
            finished &= _collect(each, total)
        if time.monotonic() - shown >= PROGRESS_SECONDS:
            print(report.progress(_so_far(total, running), wanted), flush=True)
            shown = time.monotonic()
        time.sleep(0.2)
    return total, finished


def _collect(ended: Round, total: Tally) -> bool:
    findings, number = ended.findings(), ended.plan.number
    ended.close()
    total.add(findings.tally)
    for violation in findings.violations:
        print(f"Round {number}, {violation.kind}: {violation.detail}", flush=True)
    if not findings.finished:
        print(f"Round {number} ran out of time, so its end was not judged.", flush=True)
    return findings.finished


def _so_far(total: Tally, running: list[Round]) -> Tally:
    tally = Tally()
    for part in (total, *(each.findings().tally for each in running)):
        tally.add(part)
    return tally


@contextmanager
def _process(own: place.Place) -> Iterator[subprocess.Popen[bytes]]:
    """It ends, with its workers, when its standard input closes: even if we are killed."""
    with (own.folder / "output").open("w") as output:
        process = subprocess.Popen(  # noqa: S603 - our own module, no shell
            [sys.executable, "-P", "-m", "erpcontrol.drill.real", str(own.folder)],
            env=own.environment(os.environ),
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,  # Ctrl-C is ours to handle, and the group is its alone
        )
    try:
        yield process
    finally:
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=STOP_SECONDS)
        if process.returncode != 0:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextmanager
def _signals() -> Iterator[list[int]]:
    """Noted and not raised, so that none can fall between making a thing and owning it."""
    heard: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = {n: signal.signal(n, lambda number, _: heard.append(number)) for n in numbers}
    try:
        yield heard
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
