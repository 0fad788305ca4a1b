"""The `rest` destination: the sandbox ERP, or a small gateway in front of any other."""

import datetime as dt
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import ValidationError

from ledger.bill import Bill, Line
from ledger.erp import http
from ledger.erp.port import Adapter, Reply, Settings, Unreadable, Write
from ledger.erp.records import ErpBill, Job, Order, Receipt, Record, Vendor
from ledger.values import Json, explain

R = TypeVar("R", bound=Record)

MAX_PAGES = 10_000
WROTE_NOTHING = {401, 403, 412, 422}
THROTTLED = 429


class _Connection:
    def __init__(self, settings: Settings, entity: str) -> None:
        self._settings = settings
        self._entity = entity

    def _call(
        self, method: str, *path: str, params: Mapping[str, str] | None = None, body: Any = None
    ) -> http.Answer:
        secret = self._settings.secret()
        return http.exchange(
            method,
            "/".join([self._settings.url, "entities", *map(_segment, (self._entity, *path))]),
            timeout=self._settings.timeout_seconds,
            headers={"Authorization": f"Bearer {secret}"} if secret else {},
            secrets=[secret],
            params=params,
            body=body,
        )


class RestReader(_Connection):
    def vendor(self, vendor_id: str) -> Vendor | None:
        return self._one(Vendor, "vendors", vendor_id)

    def vendors(self, search: str) -> list[Vendor]:
        return list(self._all(Vendor, "vendors", search=search))

    def order(self, order_id: str) -> Order | None:
        return self._one(Order, "orders", order_id)

    def receipts(self, order_id: str) -> list[Receipt]:
        return list(self._all(Receipt, "receipts", order=order_id))

    def bill(self, bill_id: str) -> ErpBill | None:
        return self._one(ErpBill, "bills", bill_id)

    def bills_from(self, vendor_id: str) -> list[ErpBill]:
        return list(self._all(ErpBill, "bills", vendor=vendor_id))

    def bills_marked(self, write_key: str) -> list[ErpBill]:
        return list(self._all(ErpBill, "bills", write_key=write_key))

    def bills_changed(self, since: dt.datetime) -> list[ErpBill]:
        return list(self.each_bill_changed(since))

    def each_bill_changed(self, since: dt.datetime) -> Iterator[ErpBill]:
        return self._all(ErpBill, "bills", since=since.isoformat())

    def job(self, job_id: str) -> Job | None:
        return self._one(Job, "jobs", job_id)

    def jobs(self, operation: str) -> list[Job]:
        try:
            return list(self._all(Job, "jobs", operation=operation))
        except _NoSuchList:  # a gateway that never queues need not serve /jobs
            return []

    def prove_access(self, vendor_id: str) -> None:
        if self.vendor(vendor_id) is None:
            raise Unreadable(f"The ERP no longer shows vendor {vendor_id}: check our rights.")

    def obstacles(self, bill: Bill, own_draft: str | None = None) -> list[str]:
        return []  # the protocol carries every field of a bill, at any length

    def coding(self, bill: Bill, today: dt.date) -> None:
        return None  # the gateway's business

    def _one(self, shape: type[R], collection: str, record_id: str) -> R | None:
        answer = self._call("GET", collection, record_id)
        if answer.status == 404 and _error(answer):
            return None
        return _parse(shape, _content(answer))

    def _all(self, shape: type[R], collection: str, **filters: str) -> Iterator[R]:
        seen: set[str] = set()  # pages can overlap while records are being added
        for item in self._items(collection, filters):
            record = _parse(shape, item)
            if (record_id := str(item["id"])) not in seen:
                seen.add(record_id)
                yield record

    def _items(self, collection: str, filters: Mapping[str, str]) -> Iterator[Any]:
        params = dict(filters)
        cursors: set[str] = set()
        while len(cursors) < MAX_PAGES:
            answer = self._call("GET", collection, params=params)
            if answer.status == 404:
                raise _NoSuchList(f"The ERP has no list of {collection} for {self._entity}.")
            page = _content(answer)
            if not isinstance(page.get("items"), list):
                raise Unreadable(f"The ERP's list of {collection} has no items.")
            yield from page["items"]
            if page.get("next") is None:
                return
            params["cursor"] = str(page["next"])
            if params["cursor"] in cursors:
                break
            cursors.add(params["cursor"])
        raise Unreadable(f"The ERP's list of {collection} does not end.")


class RestWriter(_Connection):
    def create(self, write: Write) -> Reply:
        marks = {"write_key": write.write_key, "operation": write.operation, "digest": write.digest}
        preconditions = [stamp.as_json() for stamp in write.stamps]
        return self._send({**wire(write.bill), **marks, "preconditions": preconditions}, "bills")

    def void(self, bill: ErpBill, operation: str, digest: str) -> Reply:
        return self._send({"operation": operation, "digest": digest}, "bills", bill.id, "void")

    def post(self, write: Write, draft: ErpBill) -> Reply:
        return Reply(outcome="refused", message="The rest protocol has no call to post a draft.")

    def discard(self, draft: ErpBill) -> Reply:
        return Reply(outcome="refused", message="The rest protocol has no call to discard a draft.")

    def _send(self, body: Json, *path: str) -> Reply:
        try:
            answer = self._call("POST", *path, body=body)
        except http.NoAnswer as silence:
            return silence.as_reply()
        reply = _reply(answer)
        if path[-1] == "void" and answer.status == 200 and not _error(answer):
            reply = Reply(outcome="done", raw=answer.raw)
        return reply.model_copy(update={"retry_after": answer.retry_after})


class _NoSuchList(Unreadable):
    pass


def wire(bill: Bill) -> Json:
    """The bill in a proposal's own fields: decimal strings, and nothing that was left out."""
    fields = _decimal_strings(bill, bill, ("total", "tax", "freight", "discount", "rounding"))
    lines = [_decimal_strings(bill, line, ("amount", "discount")) for line in bill.lines]
    return {
        **fields,
        "kind": bill.kind,
        "tax": f"{bill.decimal(bill.tax):f}",
        "lines": [{"description": ""} | line for line in lines],
    }


def _decimal_strings(bill: Bill, part: Bill | Line, amounts: tuple[str, ...]) -> Json:
    fields = part.model_dump(mode="json", exclude_defaults=True)
    return fields | {name: f"{bill.decimal(fields[name]):f}" for name in amounts if name in fields}


def _reply(answer: http.Answer) -> Reply:
    body, error, raw = answer.json(), _error(answer), answer.raw
    match answer.status, body:
        case 201, {"id": str() | int() as bill_id} if not error and bill_id != "":
            return Reply(outcome="done", id=answer.quote(bill_id), raw=raw)
        case 202, {"job": str() | int() as job_id} if not error and job_id != "":
            return Reply(outcome="queued", id=answer.quote(job_id), raw=raw)
        case status, _ if error and status in WROTE_NOTHING:
            return Reply(outcome="refused", message=error, raw=raw)
        case status, _ if error and status == THROTTLED:
            return Reply(outcome="not_started", message=error, raw=raw)
        case status, _:
            return Reply(outcome="unknown", message=error or f"The reply was {status}.", raw=raw)


def _error(answer: http.Answer) -> str | None:
    """The ERP's own error. A status without this body is somebody else's and proves nothing."""
    match answer.json():
        case {"error": str(error), "message": str(message)}:
            return answer.quote(message or error)
    return None


def _content(answer: http.Answer) -> Json:
    body = answer.json()
    if answer.status == 200 and isinstance(body, dict):
        return body
    said = _error(answer) or "not its own JSON."
    raise answer.unreadable(f"The ERP answered {answer.status}: {said}")


def _parse(shape: type[R], data: Any) -> R:
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        raise Unreadable(f"The ERP's record is malformed. {explain(error)}") from None


def _segment(text: str) -> str:
    # quote() leaves dots alone, and "/vendors/.." would name another resource.
    return text.replace(".", "%2E") if text in {".", ".."} else quote(text, safe="")


adapter = Adapter(Settings, RestReader, RestWriter)
