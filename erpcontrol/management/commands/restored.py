from typing import Any

from erpcontrol.management.base import LedgerCommand
from ledger.authority import modes


class Command(LedgerCommand):
    help = "Run after restoring a backup, before any worker starts. Pauses every entity."

    def handle(self, *args: Any, **options: Any) -> None:
        self.migrate()
        for entity, count in modes.restored(self.actor).items():
            settled = modes.settled_after_restore(entity)
            self.stdout.write(
                f"{entity} is paused, with {count} unknown. It can resume after "
                f"{settled:%Y-%m-%d %H:%M:%S} UTC, once its ERP has been scanned."
            )
        self.stdout.write("Start the workers now: they only read until an entity is resumed.")
