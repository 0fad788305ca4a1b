"""Times periodic work and exports at 10,000 and at 1,000,000 operations.

FOLDER is one that `python -m tests.bench.scale --keep FOLDER` has seeded. No broker, ERP or mail
server is called, and every change is rolled back.
"""

import argparse
import json
import os
import subprocess
import sys

from tests.bench import tables
from tests.bench.scale.cluster import Cluster
from tests.bench.scale.sizes import SIZES

START = "import django; django.setup(); from tests.bench.jobs import main; main()"


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench.history", description=__doc__)
    parser.add_argument("folder", metavar="FOLDER")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--only", default="", help="time the jobs whose name holds this")
    parser.add_argument("--seconds", type=float, default=30, help="the most for one export")
    asked, rows = parser.parse_args(), {}
    cluster = Cluster(asked.folder)
    with cluster.running():
        for size in asked.sizes:
            for table, job, figures in _measured(cluster, size, asked):
                row = rows.setdefault(table, {}).setdefault(job, {"": job})
                row |= {f"{name} at {SIZES[size].operations:,}": x for name, x in figures.items()}
    for table, jobs in rows.items():
        tables.show(table, list(jobs.values()))


def _measured(cluster, size, asked):
    """In a process of its own, since Django reads its database's address once."""
    settings = {"DJANGO_SETTINGS_MODULE": "erpcontrol.settings", "REDIS_URL": ""}
    command = [sys.executable, "-c", START, asked.only, str(asked.seconds)]
    environment = os.environ | settings | cluster.environment(size)
    return map(json.loads, subprocess.check_output(command, env=environment).splitlines())


if __name__ == "__main__":
    main()
