"""The sandbox on a real socket, made to keep its settle window however loaded the machine is."""

import json
import socket
import threading
import time

from erpcontrol.drill.real.timing import TRANSIT_SECONDS
from erpcontrol.sandbox import Sandbox, serve
from erpcontrol.sandbox.messages import Request, Response
from ledger import clock

SENT_AT = "Drill-Sent-At"


class Erp(Sandbox):
    def __init__(self, token: str) -> None:
        skew = _skew()
        super().__init__(":memory:", token, lambda: time.time() + skew)
        self.struck: list[tuple[str, str]] = []
        self._turn, self._switching = threading.Lock(), threading.Lock()
        self._outages: list[bool] = []  # for each under way, whether it takes connections
        self._placeholder: socket.socket | None = None
        self._listen(0)

    @property
    def url(self) -> str:
        return self._server.url

    def handle(self, request: Request) -> Response | None:
        """A write that the load held up on its way is lost, rather than landing at any time.

        The stamp is from when it was sent, so one that the product sends too late still lands.
        """
        with self._turn:
            sent_at = float(request.headers.get(SENT_AT, "inf"))
            if request.method == "POST" and time.time() - sent_at > TRANSIT_SECONDS:
                self.struck.append(("lost_to_load", json.loads(request.body)["operation"]))
                return None
            return super().handle(request)

    def has_writes_to_land(self) -> bool:
        with self._books() as books:
            waiting = "SELECT 1 FROM deferred UNION ALL SELECT 1 FROM bills WHERE visible_at > :now"
            return bool(books.row(waiting))

    def begin_outage(self, *, connects: bool) -> None:
        with self._switching:
            self._outages.append(connects)
            self._follow_outages()

    def end_outage(self, *, connects: bool) -> None:
        with self._switching:
            self._outages.remove(connects)
            self._follow_outages()

    def _follow_outages(self) -> None:
        self.configure(down=bool(self._outages))
        host, port = self._server.server_address[:2]
        if self._placeholder and all(self._outages):
            self._placeholder.close()
            self._placeholder = None
            self._listen(port)
        elif not self._placeholder and not all(self._outages):
            self._server.shutdown()
            self._server.server_close()
            # Bound and not listening: it refuses connections, and nobody else gets the port.
            self._placeholder = socket.socket()
            self._placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self._placeholder.bind((host, port))

    def _listen(self, port: int) -> None:
        self._server = serve(self, port)
        threading.Thread(target=self._server.serve_forever, args=[0.1], daemon=True).start()


def _skew() -> float:
    """The judge compares the ERP's times with the database's, which may be on another host."""
    readings = [(time.time(), clock.now().timestamp(), time.time()) for _ in range(20)]
    before, its, after = min(readings, key=lambda reading: reading[2] - reading[0])
    skew = its - (before + after) / 2
    return skew if abs(skew) > 0.002 else 0  # SQLite's clock counts whole milliseconds
