"""What the command and a round's process tell each other, through files in the round's folder."""

import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from erpcontrol.drill.real.place import Place
from erpcontrol.drill.report import Tally, Violation


class Filed:
    def save(self, folder: Path) -> None:
        draft = folder / f"{type(self).__name__}.draft"
        draft.write_bytes(pickle.dumps(self))
        draft.replace(folder / type(self).__name__)  # so that a reader never sees half

    @classmethod
    def load(cls, folder: Path) -> Self:
        filed: Self = pickle.loads((folder / cls.__name__).read_bytes())  # noqa: S301 - our own, in a private folder
        return filed


@dataclass(frozen=True)
class Plan(Filed):
    place: Place
    seed: int
    number: int
    operations: int
    without: str | None


@dataclass(frozen=True)
class Findings(Filed):
    """So far, while the round runs."""

    tally: Tally = field(default_factory=Tally)
    violations: list[Violation] = field(default_factory=list)
    finished: bool = False  # judged to the end
