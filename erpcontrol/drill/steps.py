"""Telling a depth when a worker passes a step, with no hook in the ledger's source."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any
from unittest.mock import patch
from uuid import UUID

from django.db.models.signals import post_save

from erpcontrol.drill.stage import Step
from ledger.models import Operation
from ledger.writing import dispatch, lookup

Reach = Callable[[UUID, Step], None]


@contextmanager
def watched(reach: Reach) -> Iterator[None]:
    """`reach` is never called inside a transaction."""
    with (
        _between(reach, dispatch, "read_again", None, "reads"),
        _between(reach, dispatch, "_send", "claim", "send"),
        _between(reach, dispatch, "_keep", None, "reply"),
        _between(reach, lookup, "search", None, "look"),
    ):
        yield


@contextmanager
def noting(invoices: dict[UUID, str]) -> Iterator[None]:
    """Cues name an invoice and workers an operation, so each new operation's invoice is noted."""

    def opened(instance: Operation, **_: object) -> None:
        invoices[instance.id] = instance.invoice

    post_save.connect(opened, Operation)
    try:
        yield
    finally:
        post_save.disconnect(opened, Operation)


@contextmanager
def _between(
    reach: Reach, module: ModuleType, name: str, before: Step | None, after: Step
) -> Iterator[None]:
    real = getattr(module, name)

    def stepping(subject: Any, *arguments: object, **named: object) -> object:
        jobs: list[Any] = subject if isinstance(subject, list) else [subject]
        operations = [(job if isinstance(job, Operation) else job.operation).id for job in jobs]
        if before:
            reach(operations[0], before)
        result = real(subject, *arguments, **named)
        for operation in operations:
            reach(operation, after)
        return result

    with patch.object(module, name, stepping):
        yield
