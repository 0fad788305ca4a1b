from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError
from django.db import connection

from erpcontrol import moving, preflight
from erpcontrol.management import progress
from erpcontrol.management.base import LedgerCommand


class Command(LedgerCommand):
    help = "Moves a SQLite ledger into the empty PostgreSQL database that DATABASE_URL names."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="erpcontrol.sqlite3 in the data folder")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        if connection.vendor != "postgresql":
            raise CommandError("Set DATABASE_URL to the PostgreSQL database to move into.")
        preflight.require_migrated()
        rows = moving.move(file, self.actor, progress.shown)
        self.stdout.write(f"Moved {rows:,} rows, and the trail verifies.")
        self.stdout.write(f"{file} can still be read, but can no longer approve or send.")
