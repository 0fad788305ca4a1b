"""The sandbox's one page and its forms. There is no sign-in, so only its own origin may post."""

import re
from dataclasses import replace
from urllib.parse import parse_qsl

from erpcontrol.sandbox import bills, faults, switches
from erpcontrol.sandbox.books import Books
from erpcontrol.sandbox.messages import Request, Response, error, explain
from erpcontrol.sandbox.overview import render

# Any other name could be a stranger's, pointed at this machine (DNS rebinding).
LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; "
        "frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
}


def answer(books: Books, request: Request) -> Response:
    if not LOOPBACK.fullmatch(request.header("host") or ""):
        return error(403, "foreign_host", "Open this page at 127.0.0.1 or localhost.")
    match request.method, request.path:
        case "GET", [""]:
            return Response(200, render(books).encode(), HEADERS)
        case "POST", [""] if _same_origin(request):
            return _submit(books, request)
        case "POST", [""]:
            return error(403, "cross_origin", "Only the sandbox's own page may post this form.")
    return error(404, "not_found", "There is no such address.")


def _same_origin(request: Request) -> bool:
    return request.header("origin") == f"http://{request.header('host')}"


def _submit(books: Books, request: Request) -> Response:
    form = dict(parse_qsl(request.body.decode(errors="replace"), keep_blank_values=True))
    try:
        _apply(books, form.pop("do", ""), form)
    except ValueError as problem:
        return Response(422, render(books, explain(problem)).encode(), HEADERS)
    return Response(303, headers={"Location": "/"})


def _apply(books: Books, action: str, form: dict[str, str]) -> None:
    match action:
        case "configure":
            # A browser leaves an unticked box out.
            off = {name: False for name, value in books.switches if isinstance(value, bool)}
            changes = off | {name: value or None for name, value in form.items()}
            bills.shorten_lag(replace(books, switches=switches.change(books.db, changes)))
        case "inject":
            invoice = form.get("invoice", "").strip() or None
            faults.inject(books, form.get("fault", ""), _whole(form, "times"), invoice)
        case "withdraw":
            faults.withdraw(books, _whole(form, "id"))
        case _:
            raise ValueError("The form does not say what to do.")


def _whole(form: dict[str, str], name: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", form.get(name, "")):
        raise ValueError(f"{name}: Give a whole number.")
    return int(form[name])
