"""The line on which a worker tells the stage that it has passed a step, and hears its fate."""

import json
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingUnixStreamServer
from uuid import UUID

from erpcontrol.drill.traps import Fate

ADDRESS = "cues"  # in the round's folder; a whole path could be too long for a socket
WAIT_SECONDS = 60


def ask(operation: str, step: str) -> Fate:
    """Holds the worker for as long as the stage takes. With no answer, it goes on."""
    with suppress(OSError, ValueError), socket.socket(socket.AF_UNIX) as line:
        line.settimeout(WAIT_SECONDS)
        line.connect(ADDRESS)
        line.sendall(json.dumps([operation, step]).encode() + b"\n")
        fate: Fate = json.loads(line.recv(64))
        return fate
    return "go"


class Server(ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 128


@contextmanager
def answering(reach: Callable[[UUID, str], Fate]) -> Iterator[None]:
    class Handler(StreamRequestHandler):
        def handle(self) -> None:
            with suppress(OSError, ValueError):  # the worker was killed meanwhile
                operation, step = json.loads(self.rfile.readline())
                self.wfile.write(json.dumps(reach(UUID(operation), step)).encode())

    with Server(ADDRESS, Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
