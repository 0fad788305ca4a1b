"""One round's process. The command starts it with the environment of the round's place."""

import os
import sys
from pathlib import Path

import django

from erpcontrol.drill.real.exchange import Plan

if __name__ == "__main__":
    plan = Plan.load(Path(sys.argv[1]))
    os.chdir(plan.place.folder)
    django.setup()
    from erpcontrol.drill.real import installation  # its models need Django started

    installation.run(plan)
