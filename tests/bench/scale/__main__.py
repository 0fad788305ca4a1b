"""Times pages, periodic work and exports at 10,000 and at 1,000,000 operations.

It runs a PostgreSQL of its own. No broker, ERP or mail server is called.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import nullcontext

from tests.bench.scale import report
from tests.bench.scale.cluster import Cluster
from tests.bench.scale.sizes import SIZES

PARTS = ("pages", "history")


def main():
    asked = _arguments()
    with nullcontext(asked.keep) if asked.keep else tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(folder)
        with cluster.running(leave=asked.serve):
            for size in asked.sizes:
                _prepare(cluster, size)
            if asked.serve:
                return _tell_addresses(cluster, asked.sizes)
            cluster.warm()
            summary = _pages(cluster, asked) if "pages" in asked.parts else {}
            if "history" in asked.parts:
                _history(cluster, asked)
            print(json.dumps(summary))


def _arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.bench.scale", description=__doc__)
    parser.add_argument("--keep", metavar="FOLDER", help="keep the cluster here, or reuse it")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--serve", action="store_true", help="time nothing; leave the server up")
    parser.add_argument("--rounds", type=int, default=20, help="requests for each page")
    parser.add_argument("--seconds", type=float, default=10, help="the most for one export")
    parser.add_argument("--only", default="", help="time the pages and jobs whose name holds this")
    asked = parser.parse_args()
    if asked.serve and not asked.keep:
        parser.error("--serve needs --keep")
    if asked.rounds < 2:
        parser.error("--rounds must be at least 2")
    return asked


def _prepare(cluster, size):
    """Seeds the database once. After that, it only applies new migrations."""
    seeded = cluster.folder / f"{size}.seeded"
    if not seeded.exists():
        cluster.execute(f"DROP DATABASE IF EXISTS {size}")
        cluster.execute(f"CREATE DATABASE {size}")
    _run(cluster, size, "seeding", *([] if seeded.exists() else [size]))
    seeded.touch()


def _tell_addresses(cluster, sizes):
    for size in sizes:
        print(*(f"{name}={value}" for name, value in cluster.environment(size).items()))


def _pages(cluster, asked):
    timed = _run(cluster, asked.sizes[0], "timing", str(asked.rounds), asked.only, *asked.sizes)
    return report.pages(timed)


def _history(cluster, asked):
    arguments = ("jobs", asked.only, str(asked.seconds))
    report.history({size: _run(cluster, size, *arguments) for size in asked.sizes})


def _run(cluster, size, module, *arguments):
    """In a process of its own, since Django reads its database's address once.

    Gives the lines of JSON that it prints.
    """
    settings = {"DJANGO_SETTINGS_MODULE": "erpcontrol.settings", "REDIS_URL": ""}
    start = f"import django; django.setup(); from {__package__}.{module} import main; main()"
    environment = os.environ | settings | cluster.environment(size)
    printed = subprocess.check_output([sys.executable, "-c", start, *arguments], env=environment)
    return [json.loads(line) for line in printed.splitlines()]


main()
