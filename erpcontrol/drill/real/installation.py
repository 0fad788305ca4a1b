"""Sets up one round in its place: database, workers, ERP and company."""

import os
import secrets
import sys
import threading
from contextlib import ExitStack, closing
from random import Random
from typing import NoReturn
from unittest.mock import patch

from django.core.management import call_command
from django.db import connection

from erpcontrol.celery import app
from erpcontrol.drill import drafting, guards, steps
from erpcontrol.drill.company import Company
from erpcontrol.drill.real import cues, errors, timing, worker
from erpcontrol.drill.real.erp import Erp
from erpcontrol.drill.real.exchange import Plan
from erpcontrol.drill.real.fleet import Fleet
from erpcontrol.drill.real.performance import Performance
from erpcontrol.drill.real.place import Place
from erpcontrol.drill.real.stage import RealStage
from ledger.erp import adapters

SECRET_ENV = "ERPCONTROL_DRILL_TOKEN"  # noqa: S105 - the variable's name


def run(plan: Plan) -> NoReturn:
    _confine(plan.place)
    os.environ[SECRET_ENV] = secrets.token_urlsafe()
    adapters.MODULES.update(drafting.MODULES)
    errors.collect()
    call_command("migrate", verbosity=0, skip_checks=True)
    worker.preload()
    with guards.without(plan.without), closing(Fleet()) as fleet:  # forks, so before any thread
        threading.Thread(target=_end_with_the_command, args=[fleet], daemon=True).start()
        _perform(plan, fleet)
    os._exit(0)  # the command removes the place, and no thread is worth waiting for


def _confine(place: Place) -> None:
    if place.redis_url:
        app.conf.broker_transport_options["global_keyprefix"] = place.key_prefix
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT current_database()")
            place.require_own(cursor.fetchone()[0])


def _perform(plan: Plan, fleet: Fleet) -> None:
    random = Random(f"{plan.seed}/{plan.number}")  # noqa: S311 - seeded on purpose
    guarantees = timing.guarantees(plan.number, random)
    with ExitStack() as stack:
        erp = Erp(os.environ[SECRET_ENV])
        erp.configure(**guarantees.switches())
        stage = RealStage(plan.place, erp, fleet)
        stack.enter_context(cues.answering(stage.reach))
        stack.enter_context(steps.noting(stage.invoices))
        stack.enter_context(patch("ledger.wake.send", stage.send))
        address = {"url": erp.url, "secret_env": SECRET_ENV}
        company = Company(erp, timing.destination(guarantees) | address)
        findings = Performance(plan, company, erp, stage, fleet).play()
    findings.tally.cpu_seconds = sum(os.times()[:4])  # with the workers', who have ended by now
    findings.save(plan.place.folder)


def _end_with_the_command(fleet: Fleet) -> None:
    os.read(sys.stdin.fileno(), 1)
    fleet.close()
    os._exit(0)
