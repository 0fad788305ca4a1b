"""A refusal is an answer. Silence proves nothing, so neither is a kind of the other."""

from erpcontrol.client.replies import Problem


class Error(Exception):
    next: str  # what to do now, in a sentence


class NoAnswer(Error):
    """The client gave up. What it asked for may have been done."""

    def __init__(self, why: str, next: str) -> None:
        super().__init__(why, next)
        self.next = next

    def __str__(self) -> str:
        return " ".join(self.args)


class Refused(Error):
    """The server said no, and would say so again."""

    def __init__(self, status: int, problem: Problem) -> None:
        super().__init__(status, problem)  # so that it pickles, as task queues need
        self.status, self.detail, self.errors = status, problem.detail, problem.errors
        self.next = problem.next or ""

    def __str__(self) -> str:
        return f"{self.status}: {self.detail} {self.next}".strip()


class NotAllowed(Refused):
    """The token is not valid, or has no right to this."""


class NotFound(Refused):
    """There is no such record in the token's entities."""


class Invalid(Refused):
    """`errors` names each bad field."""


class Conflict(Refused):
    """Names the case in the way, if any. To replace its proposal, send `digest` as `revises`."""

    def __init__(self, status: int, problem: Problem) -> None:
        super().__init__(status, problem)
        self.case, self.proposal = problem.case, problem.id
        self.digest, self.url = problem.digest, problem.url


REFUSALS: dict[int, type[Refused]] = {
    400: Invalid,
    401: NotAllowed,
    403: NotAllowed,
    404: NotFound,
    409: Conflict,
    413: Invalid,
    422: Invalid,
}
