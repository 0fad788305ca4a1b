"""Celery's view of the ledger. No task retries: the sweep decides what runs again."""

from uuid import UUID

from celery import shared_task
from django.db import close_old_connections

from ledger.writing import sweep


@shared_task(name="ledger.sweep")
def run_sweep() -> None:
    close_old_connections()  # connections outlive tasks, so a broken one is replaced here
    sweep.sweep()


@shared_task(name="ledger.advance")
def advance(operation_id: str) -> None:
    close_old_connections()
    sweep.advance(UUID(operation_id))
