"""The product's Celery worker and beat, with the steps patched to ask the stage what comes next."""

import gc
import os
import signal
import socket
import time
from importlib import import_module
from uuid import UUID

import httpx
from celery.signals import task_postrun
from django.db import connection, connections

from erpcontrol.celery import app
from erpcontrol.drill import steps
from erpcontrol.drill.real import cues
from erpcontrol.drill.real.erp import SENT_AT
from erpcontrol.drill.real.place import WORKERS
from erpcontrol.drill.stage import Step
from ledger import liveness
from ledger.erp import http

THREADS = 8
PRELOADED = (
    *("celery.apps.beat", "celery.apps.worker", "celery.bin.celery", "celery.concurrency.thread"),
    *("celery.worker.autoscale", "celery.worker.components", "celery.worker.consumer"),
    *("celery.worker.strategy", "erpcontrol.broker", "kombu.transport.redis"),
    *("ledger.erp.rest", "ledger.tasks"),
)


def preload() -> None:
    """Before forking, so that a restart costs no imports."""
    for module in PRELOADED:
        import_module(module)
    http.client().event_hooks["request"].append(_stamp)
    connections.close_all()  # a connection must not be shared with a child
    gc.freeze()


def run(part: str) -> None:
    liveness.PROCESS = f"{socket.gethostname()}:{os.getpid()}"  # or it would never be seen dead
    if connection.vendor == "postgresql":
        connection.settings_dict["OPTIONS"]["application_name"] = WORKERS
    if part == "beat":
        app.start(["--quiet", "beat"])
        return
    alone = ("--without-gossip", "--without-mingle", "--without-heartbeat")
    task_postrun.connect(_reconnect)
    with steps.watched(_reach):
        app.start(["--quiet", "worker", "--pool=threads", f"--concurrency={THREADS}", *alone])


def _reach(operation: UUID, step: Step) -> None:
    match cues.ask(str(operation), step):
        case "die":
            os.kill(os.getpid(), signal.SIGKILL)
        case "disconnect" if connection.connection:  # SQLite has no server that could do it
            connection.connection.close()
            vars(connections["default"])["cut"] = True


def _reconnect(**_: object) -> None:
    """Django checks a server's connection before each task, but takes SQLite's on trust."""
    if vars(connections["default"]).pop("cut", False):
        connection.close()


def _stamp(request: httpx.Request) -> None:
    request.headers[SENT_AT] = str(time.time())
