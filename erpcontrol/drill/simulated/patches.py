"""Where the simulation takes hold of the product: time, chance, the network and the steps.

Each patch replaces something outside the protocol, or calls the real function and then the stage.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from random import Random
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch
from uuid import UUID

import httpx
from django.db import connection
from django.db.models.signals import ModelSignal, post_save, pre_save

from erpcontrol.drill import drafting
from erpcontrol.drill.simulated.agenda import Agenda
from erpcontrol.drill.simulated.stage import SimulatedStage
from ledger.erp import adapters
from ledger.models import Observation, Operation
from ledger.writing import dispatch
from reviews.models import Case, Proposal

SECRET_ENV, SECRET = "ERPCONTROL_DRILL_TOKEN", "the-drill-has-no-secrets"


@contextmanager
def surroundings(agenda: Agenda, stage: SimulatedStage, random: Random) -> Iterator[None]:
    client = httpx.Client(transport=stage.wire, trust_env=False)
    stand_ins = {
        "ledger.clock.now": agenda.now,
        "ledger.erp.deadline.time": SimpleNamespace(monotonic=agenda.timestamp),
        "ledger.erp.http.client": lambda: client,
        "ledger.operations.jitter": random,
        "ledger.wake.send": stage.send,
    }
    with ExitStack() as patches:
        for target, stand_in in stand_ins.items():
            patches.enter_context(patch(target, stand_in))
        for key in (Case._meta.pk, Proposal._meta.pk):
            patches.enter_context(
                patch.object(key, "get_default", lambda: UUID(int=random.getrandbits(128)))
            )
        patches.enter_context(patch.dict(adapters.MODULES, drafting.MODULES))
        patches.enter_context(patch.dict(os.environ, {SECRET_ENV: SECRET}))
        yield


@contextmanager
def steps(stage: SimulatedStage) -> Iterator[None]:
    def opened(instance: Operation, **_: object) -> None:
        stage.invoices[instance.id] = instance.invoice

    def replied(instance: Observation, **_: object) -> None:
        if instance.attempt_id:
            stage.reach("reply")

    def looked(instance: Observation, **_: object) -> None:
        if not (instance.attempt_id or connection.in_atomic_block):
            stage.reach("look")

    with (
        _between(stage, "read_again", None, "reads"),
        _between(stage, "_send", "claim", "send"),
        _listening(post_save, Operation, opened),
        _listening(post_save, Observation, replied),
        _listening(pre_save, Observation, looked),
    ):
        yield


@contextmanager
def _between(stage: SimulatedStage, name: str, before: str | None, after: str) -> Iterator[None]:
    real = getattr(dispatch, name)

    def stepping(*arguments: object, **named: object) -> object:
        if before:
            stage.reach(before)
        result = real(*arguments, **named)
        stage.reach(after)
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
