from erpcontrol.demo import staging
from erpcontrol.management.commands import serve
from erpcontrol.processes import Processes


class Command(serve.Command):
    help = "Serves the product with a sandbox ERP, sample cases and a user for each role."

    def prepare(self, processes: Processes, port: int) -> str:
        return staging.stage(processes, port, self.actor)
