"""The `erpcontrol` command: Django's own runner, with `match` kept clear of it."""

import os
import sys

USAGE = """\
usage: erpcontrol COMMAND [ARGUMENTS]

  demo [--port N]               the product with a sandbox ERP, sample cases and users
  serve [--port N]              web, worker and beat, on loopback
  apply SETUP.toml              create or update destinations, entities and users
  token create NAME --entity E  print a new proposer token
  match CASE.json               judge an invoice against its records; needs no database
  audit verify                  check that the audit trail is whole
  drill [--operations N]        inject faults in a throw-away database, and judge the result

Each takes --help. Django's own commands work too: `erpcontrol help` lists them.
"""


def main() -> None:
    match sys.argv[1:]:
        case [] | ["-h" | "--help"]:
            print(USAGE, end="")
        case ["match", *arguments]:  # no settings, no data folder, and a quick start
            from erpcontrol import match

            match.main(arguments)
        case ["drill", *arguments]:  # must choose its own settings before Django reads the user's
            from erpcontrol.drill import command

            command.main(arguments)
        case _:
            from django.core.management import execute_from_command_line

            os.environ.setdefault("DJANGO_SETTINGS_MODULE", "erpcontrol.settings")
            execute_from_command_line(["erpcontrol", *sys.argv[1:]])
