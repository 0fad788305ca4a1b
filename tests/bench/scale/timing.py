"""Requests each page through all the middleware, at each size in turn, and prints the table."""

import json
import random
import statistics
import sys
import time
from collections import defaultdict
from uuid import UUID

from django.contrib.auth.models import User
from django.db import connection, connections
from django.test import Client

from ledger import access
from ledger.models import Operation, Role
from ledger.signals import written
from ledger.states import UNRESOLVED
from reviews.models import Case, Status
from tests.bench.scale.sizes import SIZES
from tests.bench.scale.visits import visits

USERS = ("everywhere", "single")
SLOWEST, STEEPEST = 100, 1.5  # the targets: p95 in ms, and the ratio of the medians


class Visitor:
    """One user, in one database."""

    def __init__(self, size, username, rounds):
        self.database = connections.create_connection("default")
        self.database.settings_dict = self.database.settings_dict | {"NAME": size}
        connections["default"] = self.database
        written.count()  # a worker's hourly totals
        user = User.objects.get(username=username)
        self.client = Client(SERVER_NAME="localhost")
        self.client.force_login(user)
        codes = access.places(user).where(Role.AUDITOR)
        self.rounds = [visits(*_draw(codes, random.Random(n))) for n in range(rounds + 1)]
        self.times, self.queries = defaultdict(list), {}

    def visit(self, name, round_):
        connections["default"], url, asked = self.database, self.rounds[round_][name], []

        def counted(execute, *query):
            asked.append(query)
            return execute(*query)

        began = time.perf_counter()
        with connection.execute_wrapper(counted):
            status = self.client.get(url).status_code
        if round_:  # the first loads modules and templates
            self.times[name].append(1000 * (time.perf_counter() - began))
        if status != (302 if url.endswith("next") else 200):
            sys.exit(f"{url} answered {status}.")
        self.queries[name] = len(asked)

    def figures(self, name):
        times = self.times[name]
        p95 = statistics.quantiles(times, n=20, method="inclusive")[-1]
        return statistics.median(times), p95, self.queries[name]


def _draw(codes, chance):
    start = UUID(int=chance.getrandbits(128))
    cases = Case.objects.filter(entity__in=codes)
    operations = Operation.objects.filter(entity__in=codes, state__in=UNRESOLVED)
    kinds = (
        cases.filter(operation__state="confirmed"),
        cases.filter(status=Status.OPEN),
        operations,
    )
    return [rows.filter(pk__gte=start).first() or rows.first() for rows in kinds]


def main():
    rounds, only, sizes = int(sys.argv[1]), sys.argv[2], sys.argv[3:]
    for size in sizes:
        print(f"{size}: {SIZES[size]}")
    rows = [row for user in USERS for row in _table(user, sizes, rounds, only)]
    summary = {
        "pages": len(rows),
        "worst_p95_ms": round(max(p95 for _, p95, _ in rows), 1),
        "worst_ratio": round(max(ratio for *_, ratio in rows), 2),
        "too_slow": [name for name, p95, _ in rows if p95 >= SLOWEST],
        "too_steep": [name for name, _, ratio in rows if ratio > STEEPEST],
    }
    print(json.dumps(summary))


def _table(user, sizes, rounds, only):
    visitors = [Visitor(size, user, rounds) for size in sizes]
    heads = "".join(f"{size + ' median':>14}{'p95':>7}{'queries':>8}" for size in sizes)
    print(f"\n{f'User {user}, in ms':<40}{heads}{'ratio':>7}")
    for name in (name for name in visitors[0].rounds[0] if only in name):
        for round_ in range(rounds + 1):  # by turns, so that other load falls on both alike
            for visitor in visitors:
                visitor.visit(name, round_)
        figures = [visitor.figures(name) for visitor in visitors]
        ratio = figures[-1][0] / figures[0][0]
        cells = "".join(f"{median:14.1f}{p95:7.1f}{count:8}" for median, p95, count in figures)
        print(f"{name:<40}{cells}{ratio:7.2f}", flush=True)
        yield f"{user}: {name}", figures[-1][1], ratio
