"""Times the pages at 10,000 and at 1,000,000 operations, on a PostgreSQL of its own."""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import nullcontext

from tests.bench.scale.cluster import Cluster
from tests.bench.scale.sizes import SIZES


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench.scale", description=__doc__)
    parser.add_argument("--keep", metavar="FOLDER", help="keep the cluster here, or reuse it")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--serve", action="store_true", help="time nothing; leave the server up")
    parser.add_argument("--rounds", type=int, default=40, help="requests for each page")
    parser.add_argument("--only", default="", help="time the pages whose name holds this")
    asked = parser.parse_args()
    if asked.serve and not asked.keep:
        parser.error("--serve needs --keep")
    with nullcontext(asked.keep) if asked.keep else tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(folder)
        with cluster.running(leave=asked.serve):
            for size in asked.sizes:
                _prepare(cluster, size)
            if not asked.serve:
                _measure(cluster, asked)


def _prepare(cluster, size):
    """Seeds the database once. After that, it only applies new migrations."""
    seeded = cluster.folder / f"{size}.seeded"
    if not seeded.exists():
        cluster.execute(f"DROP DATABASE IF EXISTS {size}")
        cluster.execute(f"CREATE DATABASE {size}")
    _run(cluster, size, "seeding", *([] if seeded.exists() else [size]))
    seeded.touch()
    print(*(f"{name}={value}" for name, value in cluster.environment(size).items()), flush=True)


def _measure(cluster, asked):
    _run(cluster, asked.sizes[0], "timing", str(asked.rounds), asked.only, *asked.sizes)


def _run(cluster, size, module, *arguments):
    """In a process of its own, since Django reads its database's address once."""
    settings = {"DJANGO_SETTINGS_MODULE": "erpcontrol.settings", "REDIS_URL": ""}
    start = f"import django; django.setup(); from {__package__}.{module} import main; main()"
    environment = os.environ | settings | cluster.environment(size)
    subprocess.run([sys.executable, "-c", start, *arguments], env=environment, check=True)


main()
