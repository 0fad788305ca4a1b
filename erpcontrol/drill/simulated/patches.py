"""Where the simulation takes hold of the product: time, chance, threads and the network.

Each patch replaces something outside the protocol.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from random import Random
from types import SimpleNamespace
from unittest.mock import patch
from uuid import UUID

import httpx

from erpcontrol.drill import drafting
from erpcontrol.drill.simulated.agenda import Agenda
from erpcontrol.drill.simulated.stage import SimulatedStage
from erpcontrol.drill.simulated.threads import Threads
from ledger.erp import adapters
from reviews.models import Case, Proposal

SECRET_ENV, SECRET = "ERPCONTROL_DRILL_TOKEN", "the-drill-has-no-secrets"


@contextmanager
def surroundings(agenda: Agenda, stage: SimulatedStage, random: Random) -> Iterator[None]:
    client, threads = httpx.Client(transport=stage.wire, trust_env=False), Threads(random)
    stand_ins = {
        "ledger.clock.now": agenda.now,
        "ledger.erp.deadline.time": SimpleNamespace(monotonic=agenda.timestamp),
        "ledger.erp.http.client": lambda: client,
        "ledger.operations.jitter": random,
        "ledger.wake.send": stage.send,
        "ledger.writing.relay.submit": threads.submit,
        "ledger.writing.relay.ended": threads.ended,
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
