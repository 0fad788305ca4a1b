"""Signs of life from workers and beat, so that a dead one does not look like a quiet day."""

import datetime as dt
import logging
import os
import socket
import threading
import time

from django.db import Error, connection

from ledger import clock
from ledger.models import Heartbeat

logger = logging.getLogger(__name__)

PROCESS = f"{socket.gethostname()}:{os.getpid()}"  # forked children answer to their parent's
PULSE_SECONDS = 3
SILENT = dt.timedelta(seconds=15)  # five missed pulses
FORGOTTEN = dt.timedelta(days=1)


def beat(part: str, name: str) -> None:
    now = clock.now()
    if not Heartbeat.objects.filter(name=name).update(part=part, at=now):
        Heartbeat.objects.filter(at__lt=now - FORGOTTEN).delete()
        Heartbeat.objects.bulk_create([Heartbeat(name, part, now)], ignore_conflicts=True)


def start_pulse(part: str) -> None:
    """On a thread of its own: with beat dead a worker gets no task, and must still be seen."""
    threading.Thread(target=_pulse, args=[part], name="pulse", daemon=True).start()


def _pulse(part: str) -> None:
    while True:
        try:
            beat(part, PROCESS)
        except Error as error:
            logger.warning("No heartbeat: %s", error)
            connection.close()
        time.sleep(PULSE_SECONDS)
