"""An operation's attempts and observations, as the values that `outcome.derive` takes."""

from ledger.erp.port import Reply
from ledger.models import Attempt, Observation, Operation
from ledger.outcome import History, Look, Lookup, Sent


def history(operation: Operation) -> History:
    said = Observation.objects.filter(operation=operation.pk).values_list(
        "at", "pk", "attempt", "data"
    )
    replies, looks = {}, []
    for at, _, attempt, data in sorted(said):
        if attempt:
            replies[attempt] = Reply.model_validate(data), at
        else:
            looks.append(Look(at, Lookup.model_validate(data)))
    attempts = Attempt.objects.filter(operation=operation.pk)
    columns = ("number", "pk", "step", "deadline", "claimed_at", "presumed")
    sends = []
    for _, pk, step, deadline, claimed_at, presumed in sorted(attempts.values_list(*columns)):
        reply, replied_at = replies.get(pk, (None, None))
        earliest = operation.created_at if presumed else claimed_at
        sends.append(Sent(step, deadline, reply, replied_at, earliest))
    settle = operation.entity.destination.settle
    return History(operation.command, operation.digest, sends, looks, settle, operation.fingerprint)
