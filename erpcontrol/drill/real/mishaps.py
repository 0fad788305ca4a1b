"""What can befall a write only where beat, the broker and the database are real."""

from erpcontrol.drill.mishaps import Mishaps
from erpcontrol.drill.real.stage import RealStage
from erpcontrol.drill.stage import STEPS
from ledger.values import Json

SHARE = 0.5  # of an invoice's chance of the other mishaps


class RealMishaps(Mishaps):
    stage: RealStage

    def plan(self, invoice: Json, chance: float = 1) -> None:
        super().plan(invoice, chance)
        kinds = {self.crash: 3, self.cut_database: 3, self.kill_beat: 2, self.flush_broker: 2}
        if self.random.random() < SHARE * chance:
            self.random.choices(list(kinds), list(kinds.values()))[0](invoice)

    def cut_database(self, invoice: Json) -> None:
        self.stage.cut_database(self.cue(invoice, *STEPS))

    def kill_beat(self, invoice: Json) -> None:
        self.stage.kill_beat(self.cue(invoice, "claim"))

    def flush_broker(self, invoice: Json) -> None:
        self.stage.flush_broker(invoice["invoice"])
