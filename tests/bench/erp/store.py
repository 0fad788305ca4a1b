"""What the stand-in ERP holds, and its answers in the `rest` protocol."""

import datetime as dt
import json
import time
from bisect import bisect_left
from collections import Counter, defaultdict

PAGE = 500
NOT_FOUND = json.dumps({"error": "not_found", "message": "No such record."})


class Store:
    """Bills are kept as JSON text and indexed by every filter, so that no read grows with them."""

    def __init__(self, books):
        self.books = books
        self.bills = []
        self.by_vendor, self.by_write_key = defaultdict(list), defaultdict(list)
        self.by_entity, self.changed_at = defaultdict(list), defaultdict(list)
        self.by_order, self.by_operation = Counter(), Counter()

    def commit(self, entity, posted):
        bill_id = str(len(self.bills))
        text = json.dumps(posted | {"id": bill_id, "version": "1", "void": False})
        self.bills.append(text)
        self.by_vendor[entity, posted["vendor"]].append(text)
        self.by_write_key[entity, posted["write_key"]].append(text)
        self.by_entity[entity].append(text)
        self.changed_at[entity].append(time.time())
        self.by_order[posted["lines"][0]["order"]] += 1
        self.by_operation[posted["operation"]] += 1
        return json.dumps({"id": bill_id})

    def counts(self):
        """An order has one invoice, so any further bill on it is a duplicate."""
        return {"written": len(self.by_order), "duplicates": len(self.bills) - len(self.by_order)}

    def read(self, entity, path, query):
        """The kind of call, and its reply: None if there is no such record."""
        match path, query:
            case ["vendors", vendor], _:
                return "vendor", json.dumps(self.books.vendor(vendor))
            case ["orders", order], _:
                return "order", json.dumps(self.books.order(_number(order), self.by_order[order]))
            case ["receipts"], {"order": order}:
                return "receipts", _page([json.dumps(self.books.receipt(_number(order)))])
            case ["bills"], {"write_key": key}:
                return "by write key", _page(self.by_write_key.get((entity, key), ()))
            case ["bills"], {"vendor": vendor}:
                return "by vendor", _page(self.by_vendor.get((entity, vendor), ()))
            case ["bills"], {"since": since}:
                return "scan", self._changed(entity, since, query.get("cursor"))
            case ["bills", bill], _ if int(bill) < len(self.bills):
                return "by id", self.bills[int(bill)]
            case ["jobs"], _:
                return "jobs", _page(())
        return "other", None

    def _changed(self, entity, since, cursor):
        moment = dt.datetime.fromisoformat(since).timestamp()
        start = int(cursor) if cursor else bisect_left(self.changed_at[entity], moment)
        bills, end = self.by_entity[entity], start + PAGE
        return _page(bills[start:end], str(end) if end < len(bills) else None)


def _number(order):
    return int(order.removeprefix("PO"))


def _page(items, cursor=None):
    return f'{{"items": [{", ".join(items)}], "next": {json.dumps(cursor)}}}'
