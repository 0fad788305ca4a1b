"""What a scenario asks of a depth: time, and a hold on workers and messages."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, Protocol
from uuid import UUID

# Where a worker has just been. At "look" it has read the ERP and not yet recorded what it saw.
Step = Literal["reads", "claim", "send", "reply", "look"]
STEPS: tuple[Step, ...] = ("reads", "claim", "send", "reply", "look")

Story = Iterator[float]  # yields the seconds to wait before it goes on


@dataclass(frozen=True)
class Cue:
    """The moment when a worker on this invoice passes the step, having passed it `skip` times."""

    invoice: str
    step: Step
    skip: int = 0


class Stage(Protocol):
    """A fault is counted when it strikes, and not when it is planned."""

    def play(self, story: Story) -> None: ...

    def at(self, cue: Cue, act: Callable[[UUID], None]) -> None:
        """Holds the worker while `act` runs on its operation's id."""

    def crash(self, cue: Cue) -> None: ...

    def stall(self, cue: Cue, seconds: float) -> None:
        """A second worker is sent after the same operation meanwhile."""

    def lose_message(self, invoice: str) -> None: ...

    def double_message(self, invoice: str) -> None: ...

    def outage(self, seconds: float, *, connects: bool) -> None:
        """The ERP answers 503, or takes no connections."""

    def count(self, fault: str, operation: UUID) -> None: ...
