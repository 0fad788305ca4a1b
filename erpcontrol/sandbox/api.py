"""The `rest` protocol's front door: who may come in, and where each request goes."""

from hmac import compare_digest

from erpcontrol.sandbox import bodies, faults, reads
from erpcontrol.sandbox.books import Books
from erpcontrol.sandbox.messages import Refusal, Request, Response, error, reply
from erpcontrol.sandbox.writes import Write


def answer(books: Books, request: Request, path: list[str], token: str) -> Response | None:
    """`path` is what follows /entities/{entity}."""
    if (request.method, path) == ("POST", ["bills"]):
        faults.count_post(books)
    if books.switches.down:
        return error(503, "unavailable", "The sandbox ERP is switched off.")
    if not _bears(request, token):
        return error(401, "unauthorized", "The token is wrong.", {"WWW-Authenticate": "Bearer"})
    try:
        return _route(books, request, path)
    except Refusal as refusal:
        return refusal.response


def _route(books: Books, request: Request, path: list[str]) -> Response | None:
    match request.method, path:
        case "GET", _:
            return reply(200, reads.get(books, path, request.query))
        case "POST", ["bills"]:
            bill = bodies.parse(bodies.Bill, request.body)
            return faults.deliver(books, Write(books.entity, bill))
        case "POST", ["bills", bill_id, "void" | "post" | "discard" as action]:
            marks = bodies.parse(bodies.Marks, request.body)
            return faults.deliver(books, Write(books.entity, marks, action, bill_id))
    return error(405, "not_allowed", "A bill can be created, posted, discarded or voided.")


def _bears(request: Request, token: str) -> bool:
    given = request.header("authorization") or ""
    return compare_digest(given.encode(), f"Bearer {token}".encode())
