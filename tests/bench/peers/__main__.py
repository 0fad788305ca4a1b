"""`python -m tests.bench.peers NAME worker|client`. Each tells the harness its progress by line."""

import gc
import sys
from importlib import import_module

from tests.bench.books import Books
from tests.bench.peers import calls
from tests.bench.peers.settings import BOOKS


def say_done():
    print("done", file=sys.__stdout__, flush=True)  # Celery replaces sys.stdout


def main(name, role):
    gc.set_threshold(20_000)  # as erpcontrol's settings do
    peer, books = import_module(f"tests.bench.peers.on_{name}"), Books(**BOOKS)
    if role == "worker":
        return peer.work(ready=say_done)
    peer.enqueue([calls.marked(books.invoice(number)) for number in range(books.count)])
    say_done()
    input()  # until the ERP holds every bill, polling would only add to the load
    peer.await_recorded(books.count)
    say_done()
    input()
    peer.check(books.count)
    say_done()


if __name__ == "__main__":
    main(*sys.argv[1:])
