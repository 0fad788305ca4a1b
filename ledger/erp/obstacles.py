"""Why an adapter sends nothing: the ERP cannot hold the bill, or could not be read first."""

from collections.abc import Iterator
from contextlib import contextmanager

from ledger.erp.port import Reply, Unreadable


class Obstacle(Exception):
    """Why the ERP cannot hold a bill exactly. Each argument is a sentence for a person."""

    def as_reply(self) -> Reply:
        return Reply(outcome="refused", message=" ".join(self.args))


@contextmanager
def noting(reasons: list[str], where: str = "") -> Iterator[None]:
    """Adds an obstacle to `reasons` and goes on, so that a person hears of all of them at once."""
    try:
        yield
    except Obstacle as obstacle:
        reasons += [where + reason for reason in obstacle.args]


def not_started(silence: Unreadable) -> Reply:
    """Only for what fails before the write's own call. After it, silence proves nothing."""
    return Reply(outcome="not_started", message=str(silence), retry_after=silence.retry_after)
