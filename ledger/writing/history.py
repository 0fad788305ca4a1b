"""An operation's attempts and observations, as the values that `outcome.derive` takes."""

from ledger.erp.port import Reply
from ledger.models import Attempt, Observation, Operation
from ledger.outcome import History, Look, Lookup, Sent


def history(operation: Operation) -> History:
    observations = list(operation.observations.order_by("at", "pk"))
    replies = {observation.attempt_id: observation for observation in observations}
    attempts = operation.attempts.order_by("number")
    return History(
        operation.command,
        operation.digest,
        sends=[_sent(operation, attempt, replies.get(attempt.pk)) for attempt in attempts],
        looks=[Look(o.at, Lookup.model_validate(o.data)) for o in observations if not o.attempt_id],
        settle=operation.entity.destination.settle,
        accepted=operation.fingerprint,
    )


def _sent(operation: Operation, attempt: Attempt, reply: Observation | None) -> Sent:
    return Sent(
        attempt.step,
        attempt.deadline,
        reply=Reply.model_validate(reply.data) if reply else None,
        replied_at=reply.at if reply else None,
        earliest=operation.created_at if attempt.presumed else attempt.claimed_at,
    )
