import os
import pwd
from typing import Any

from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandError
from django.db import OperationalError

from erpcontrol import datafolder
from ledger.refusals import Refusal


class LedgerCommand(BaseCommand):
    """Turns a refusal into a message and exit status 1."""

    requires_system_checks = []

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except Refusal as refusal:
            raise CommandError(refusal) from None
        except OperationalError as error:
            raise CommandError(f"The database cannot be used: {error}") from None

    @property
    def actor(self) -> str:
        """How the audit trail names whoever is at the command line."""
        try:
            return f"command line ({pwd.getpwuid(os.getuid()).pw_name})"
        except KeyError:  # containers often run as a user with no name
            return f"command line (uid {os.getuid()})"

    def migrate(self) -> None:
        with datafolder.exclusively("migrate"):
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
