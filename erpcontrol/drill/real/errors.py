"""Errors that any of a round's processes logged, less those that a fault or the load explains."""

import json
import logging
import sqlite3
from pathlib import Path

import psycopg
import redis

from erpcontrol.drill.report import Violation

FILE = Path("errors")  # in the round's folder


class Collector(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if not (record.exc_info and is_outage(record.exc_info[1])):
            with FILE.open("ab", buffering=0) as file:  # one write, which a kill cannot halve
                file.write(json.dumps(self.format(record)).encode() + b"\n")


def collect() -> None:
    FILE.touch()
    logging.getLogger().handlers = [Collector(logging.ERROR)]


def collected() -> list[Violation]:
    return [Violation("errors", json.loads(line)) for line in FILE.read_text().splitlines()]


def is_outage(error: BaseException | None) -> bool:
    """The database or broker was cut off or too slow. A deadlock or a broken constraint is not."""
    match error:
        case None:
            return False
        case psycopg.OperationalError():
            return error.sqlstate is None or error.sqlstate.startswith(("08", "57P"))
        case sqlite3.Error():
            return "database is locked" in str(error) or "closed database" in str(error)
        case redis.ConnectionError() | redis.TimeoutError():
            return True
    return is_outage(error.__cause__)
