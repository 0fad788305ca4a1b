"""The ERP's own slowness, counted where an operation met it."""

import datetime as dt
from collections.abc import Iterator

from erpcontrol.drill.judge.records import Records
from ledger.values import Json
from ledger.writing.history import history


def met(records: Records, switches: Json) -> Iterator[str]:
    retention = switches["key_retention_seconds"]
    for key, operation in records.operations.items():
        if not operation.doubted_at:
            continue
        known = history(operation)
        if known.named("queued"):
            yield "job_queued"
        for made in [entry.at for entry in records.writes[key] if entry.creates][:1]:
            if any(look.begun > made and not look.found.bills for look in known.answered):
                yield "look_up_lagged"
            in_doubt = (operation.reconciled_at or operation.changed_at) - made
            if retention and in_doubt > dt.timedelta(seconds=retention):
                yield "key_expired_in_doubt"
