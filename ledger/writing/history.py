"""An operation's attempts and observations, as the values that `outcome.derive` takes."""

from ledger.erp.port import Reply
from ledger.models import Attempt, Observation, Operation
from ledger.outcome import History, Look, Lookup, Sent


def history(operation: Operation) -> History:
    observations = list(operation.observations.order_by("at", "pk"))
    replies = {observation.attempt_id: observation for observation in observations}
    return History(
        operation.command,
        operation.digest,
        sends=[_sent(a, replies.get(a.pk)) for a in operation.attempts.order_by("number")],
        looks=[Look(o.at, Lookup.model_validate(o.data)) for o in observations if not o.attempt_id],
        settle=operation.entity.destination.settle,
    )


def _sent(attempt: Attempt, reply: Observation | None) -> Sent:
    if reply is None:
        return Sent(attempt.step, attempt.deadline)
    return Sent(attempt.step, attempt.deadline, Reply.model_validate(reply.data), reply.at)
