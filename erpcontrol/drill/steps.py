"""Telling a depth when a worker passes a step, with no hook in the ledger's source."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch
from uuid import UUID

from django.db import connection
from django.db.models.signals import ModelSignal, post_save, pre_save

from erpcontrol.drill.stage import Step
from ledger.models import Observation, Operation
from ledger.writing import dispatch

Reach = Callable[[Step], None]


@contextmanager
def watched(reach: Reach) -> Iterator[None]:
    """`reach` is never called inside a transaction."""

    def replied(instance: Observation, **_: object) -> None:
        if instance.attempt_id:
            reach("reply")

    def looked(instance: Observation, **_: object) -> None:
        if not (instance.attempt_id or connection.in_atomic_block):
            reach("look")

    with (
        _between(reach, "read_again", None, "reads"),
        _between(reach, "_send", "claim", "send"),
        _listening(post_save, Observation, replied),
        _listening(pre_save, Observation, looked),
    ):
        yield


@contextmanager
def noting(invoices: dict[UUID, str]) -> Iterator[None]:
    """Cues name an invoice and workers an operation, so each new operation's invoice is noted."""

    def opened(instance: Operation, **_: object) -> None:
        invoices[instance.id] = instance.invoice

    with _listening(post_save, Operation, opened):
        yield


@contextmanager
def _between(reach: Reach, name: str, before: Step | None, after: Step) -> Iterator[None]:
    real = getattr(dispatch, name)

    def stepping(*arguments: object, **named: object) -> object:
        if before:
            reach(before)
        result = real(*arguments, **named)
        reach(after)
        return result

    with patch.object(dispatch, name, stepping):
        yield


@contextmanager
def _listening(signal: ModelSignal, model: Any, receiver: Callable[..., None]) -> Iterator[None]:
    signal.connect(receiver, model)
    try:
        yield
    finally:
        signal.disconnect(receiver, model)
