import os
from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User

from erpcontrol import datafolder
from erpcontrol.management.base import LedgerCommand
from erpcontrol.processes import HOST, Processes, require_port


class Command(LedgerCommand):
    help = "Migrates, then runs web, worker and beat on loopback until Ctrl-C."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000)

    def handle(self, *args: Any, port: int, **options: Any) -> None:
        port = require_port(port)
        os.environ.setdefault("ERPCONTROL_URL", f"http://{HOST}:{port}")  # for links in mail
        self.migrate()
        with Processes() as processes:
            notes = self.prepare(processes, port)
            processes.start_product(port)
            self.stdout.write(f"\nerpcontrol is at http://{HOST}:{port}/\n{notes}")
            self.stdout.write(f"Data is kept in {datafolder.root()}. Ctrl-C stops everything.")
            self.stdout.flush()
            processes.wait()

    def prepare(self, processes: Processes, port: int) -> str:
        """Runs before the product starts, and returns what to tell the person."""
        return "" if User.objects.exists() else "No user yet: add one with `erpcontrol apply`.\n"
