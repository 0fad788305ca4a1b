"""Plain Celery on Redis, with late acknowledgement and automatic retries.

Its only record of a bill is the task's result, in Redis's memory.
"""

import time

from celery import Celery, signals

from tests.bench.peers import calls
from tests.bench.peers.settings import LOOK_FIRST, MAX_ATTEMPTS, RETRY_SECONDS, SERVER, TUNING

app = Celery("bench", broker=SERVER, backend=SERVER.removesuffix("/0") + "/1")
# A pool of threads stalls for a second or two whenever it runs out of prefetched messages.
app.conf.update(task_acks_late=True, worker_prefetch_multiplier=16)
retried = {
    "autoretry_for": (calls.NoReply,),
    "max_retries": MAX_ATTEMPTS,
    "default_retry_delay": RETRY_SECONDS,
}
send = app.task(calls.send, **retried)
write = app.task(calls.write, **retried)


@app.task(**retried, ignore_result=True)
def check_then_write(bill):
    if not calls.check(bill):
        write.delay(bill)


def enqueue(bills):
    for bill in bills:
        (send if LOOK_FIRST else check_then_write).delay(bill)


def work(ready):
    signals.worker_ready.connect(lambda **_: ready(), weak=False)
    threads = TUNING["threads"]
    pool = ["--pool=threads", f"--concurrency={threads}"] if threads else ["--concurrency=1"]
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.worker_main(["--quiet", "worker", *pool, *alone])


def await_recorded(count):
    while app.backend.client.dbsize() < count or _successes() < count:
        time.sleep(0.05)


def check(count):
    assert _successes() == app.backend.client.dbsize() == count


def _successes():
    """In bulk, as asking for each result would time the client and not Celery."""
    results = app.backend.client
    return sum(b'"SUCCESS"' in result for result in results.mget(results.keys()))
