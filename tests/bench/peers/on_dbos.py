"""DBOS: a workflow for each bill, on a durable queue in PostgreSQL, with retried steps."""

import os
import threading
import time
from functools import cache

from dbos import DBOS, DBOSClient

from tests.bench.peers import calls
from tests.bench.peers.settings import LOOK_FIRST, MAX_ATTEMPTS, RETRY_SECONDS, SERVER, TUNING

retried = DBOS.step(
    retries_allowed=True, max_attempts=MAX_ATTEMPTS, interval_seconds=RETRY_SECONDS, backoff_rate=1
)
send_step, check_step, write_step = map(retried, (calls.send, calls.check, calls.write))


@DBOS.workflow(name="bill")
def bill_workflow(bill):
    return send_step(bill) if LOOK_FIRST else check_step(bill) or write_step(bill)


def _launch():
    config = {"name": "bench", "system_database_url": SERVER, "log_level": "ERROR"}
    # Under one id, a process that starts would recover the workflows that another is running.
    DBOS(config=config | {"application_version": "1", "executor_id": str(os.getpid())})
    DBOS.launch()


@cache
def _client():
    return DBOSClient(system_database_url=SERVER)


def enqueue(bills):
    _launch()  # for the tables
    DBOS.destroy()
    for bill in bills:
        named = {"queue_name": "bills", "workflow_name": "bill", "workflow_id": bill["operation"]}
        _client().enqueue(named, bill)


def work(ready):
    _launch()
    slots, seconds = TUNING["threads"], TUNING["poll_ms"] / 1000
    DBOS.register_queue("bills", worker_concurrency=slots, polling_interval_sec=seconds)
    ready()
    threading.Event().wait()


def await_recorded(count):
    while _workflows(status=["ENQUEUED", "PENDING"], limit=1):
        time.sleep(0.05)


def check(count):
    assert len(_workflows(status="SUCCESS")) == count


def _workflows(**filters):
    return _client().list_workflows(load_input=False, load_output=False, **filters)
