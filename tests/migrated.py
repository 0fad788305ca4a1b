"""An empty SQLite database that `erpcontrol migrate` made once, for installations to copy."""

import fcntl
import hashlib
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
CACHE = CHECKOUT / ".cache/migrated"
# All that decides the schema: our migrations, the SQL that they call for, and the libraries' own.
RECIPE = (
    "*/migrations/*.py",
    "ledger/triggers.py",
    "reviews/correspondence/index.py",
    "constraints.txt",
)


def copy_to(data, migrate):
    """`migrate` is given a new data folder, if there is nothing to copy yet."""
    files = sorted(file for pattern in RECIPE for file in CHECKOUT.glob(pattern))
    recipe = hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
    template = CACHE / f"{recipe[:12]}.sqlite3"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not template.exists():
            _make(template, migrate)
        data.mkdir(mode=0o700, exist_ok=True)
        shutil.copy(template, data / "erpcontrol.sqlite3")


def _make(template, migrate):
    for outdated in CACHE.glob("*.sqlite3"):
        outdated.unlink()
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        migrate(folder)
        made = Path(folder, "erpcontrol.sqlite3")
        with closing(sqlite3.connect(made)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # so that the one file holds all
        made.rename(template)
