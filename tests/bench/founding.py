"""Migrates and sets up an installation, in one process that has its environment."""

import json
import os
import sys

import django
from django.core.management import call_command

from tests.bench.books import Books


def found(setup, books, backlog):
    from ledger.authority.setup import Setup, apply
    from tests.bench.backlog import fill

    call_command("migrate", verbosity=0)
    apply(Setup.model_validate(setup), "bench")
    if backlog:
        fill(Books(**books), next(iter(setup["users"])))


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "erpcontrol.settings"
    django.setup()
    found(**json.load(sys.stdin))
