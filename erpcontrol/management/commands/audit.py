import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError
from django.db import connection
from pydantic import TypeAdapter, ValidationError

from erpcontrol.management.base import LedgerCommand
from ledger import audit
from ledger.audit.verify import breaks
from ledger.models import Event

Heads = dict[str, tuple[int, str]]


class Command(LedgerCommand):
    help = "Verifies the audit trail, or exports the heads of its chains."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        verify = actions.add_parser("verify", help="exit 0 if the trail is whole")
        verify.add_argument("--heads", type=Path, help="an earlier export, to show a cut tail")
        actions.add_parser("heads", help="print each chain's last link, to keep elsewhere")

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        # Never migrates: an empty ledger made on the spot would verify.
        if Event._meta.db_table not in connection.introspection.table_names():
            raise CommandError("There is no ledger here. Check ERPCONTROL_DATA or DATABASE_URL.")
        if action == "heads":
            self.stdout.write(json.dumps(audit.heads(), indent=2))
        elif first := next(breaks(_heads(options["heads"])), None):
            raise CommandError(f"The trail is broken. {first}")
        else:
            self.stdout.write(f"The trail is whole: {Event.objects.count():,} events.")


def _heads(path: Path | None) -> Heads:
    try:
        return TypeAdapter(Heads).validate_python(json.loads(path.read_bytes())) if path else {}
    except OSError as error:
        raise CommandError(f"{path}: {error.strerror}.") from None
    except (ValueError, ValidationError):
        raise CommandError(f"{path} is not the output of `erpcontrol audit heads`.") from None
