"""One company and one ERP, from an empty database to a verdict."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from logging.handlers import BufferingHandler
from random import Random
from unittest.mock import patch

from erpcontrol.drill import judge, steps
from erpcontrol.drill.company import DESTINATION, Company
from erpcontrol.drill.guarantees import Guarantees
from erpcontrol.drill.judge.records import Records
from erpcontrol.drill.report import Tally, Violation
from erpcontrol.drill.scenario import Scenario
from erpcontrol.drill.scripted_operator import ScriptedOperator
from erpcontrol.drill.simulated import database, patches
from erpcontrol.drill.simulated.agenda import Agenda
from erpcontrol.drill.simulated.stage import SimulatedStage
from erpcontrol.sandbox import Sandbox
from ledger.writing import scan, sweep

# Slower than in use, as after a backlog: a look-up that finds nothing new costs time and tests
# nothing. Messages and stalled workers still arrive between the beats.
BEAT_SECONDS = 12
BEATS_A_VISIT = 2
BEATS_A_SCAN = 6
MAX_BEATS = 150  # to finish in, once the faults have stopped
LONGEST_WRITE = 240  # seconds, for an overdue commit with its job and lag


class Simulation:
    def __init__(self, agenda: Agenda, stage: SimulatedStage, company: Company, random: Random):
        self.agenda, self.stage, self.company = agenda, stage, company
        self.scenario = Scenario(company, stage, random)
        self.operator = ScriptedOperator(company, random)
        self.errors = BufferingHandler(capacity=10**6)
        self.errors.setLevel(logging.ERROR)
        self._beats = 0

    def beat(self, seconds: float = BEAT_SECONDS) -> None:
        self._beats += 1
        self.agenda.run_for(seconds)
        sweep.sweep()
        self.agenda.run_for(0.5)
        if self._beats % BEATS_A_SCAN == 0:
            scan.scan_destination(DESTINATION)
        if self._beats % BEATS_A_VISIT == 0:
            self.operator.visit()

    def finish(self) -> tuple[Tally, list[Violation]]:
        """Stops the faults and demands progress."""
        self.stage.stop_faults()
        for _ in range(MAX_BEATS):
            if self._at_rest() and self._stays_at_rest():
                break
            self.beat()
        records = Records(self.company)
        violations = judge.at_the_end(records)
        violations += [Violation("errors", self.errors.format(log)) for log in self.errors.buffer]
        return judge.tally(records, self.stage.struck, violations), violations

    def _at_rest(self) -> bool:
        return self.agenda.empty and self.operator.idle()

    def _stays_at_rest(self) -> bool:
        self.agenda.run_for(LONGEST_WRITE)
        scan.scan_destination(DESTINATION)
        return self._at_rest()


@contextmanager
def simulation(guarantees: Guarantees, random: Random) -> Iterator[Simulation]:
    agenda = Agenda()
    with ExitStack() as stack:
        enter = stack.enter_context
        enter(database.throw_away())
        erp = enter(closing(Sandbox(":memory:", patches.SECRET, agenda.timestamp)))
        erp.configure(**guarantees.switches())
        stage = SimulatedStage(agenda, erp, random)
        enter(patches.surroundings(agenda, stage, random))
        enter(steps.noting(stage.invoices))
        enter(steps.watched(stage.reach))
        enter(closing(stage))
        address = {"url": "http://sandbox.invalid", "secret_env": patches.SECRET_ENV}
        hours = random.choice(["72", "72", "72", "0.005"])  # 18 seconds, so that some expire
        company = Company(erp, guarantees.destination() | address, hours)
        running = Simulation(agenda, stage, company, random)
        # The sweep logs a row that raises and goes on. Here that is a finding.
        enter(patch.object(logging.getLogger(), "handlers", [running.errors]))
        yield running
