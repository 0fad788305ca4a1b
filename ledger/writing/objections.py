"""Rules 3 to 5 at the moment of the claim: all that can stand against a send."""

import datetime as dt
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Q

from ledger import approvals
from ledger.command import Step
from ledger.erp.deadline import ends_after
from ledger.models import Entity, Event, Mode, Operation
from ledger.orders import siblings_of_each
from ledger.refusals import Failure
from ledger.states import NOT_WRITTEN, WRITTEN, State
from ledger.writing import turns
from ledger.writing.history import history
from ledger.writing.reads import Reads, changed, may_resemble
from ledger.writing.resending import unsafe_to_resend


@dataclass(frozen=True)
class Wait:
    detail: str


PAUSED = Wait("New writes are paused for this entity.")
ORDER_BUSY = Wait("Another write on the same order has to settle first.")
ORDER_LAGS = Wait("The order has to show the last bill written to it first.")
READS_STALE = Wait("The ERP has to be read again first: the worker was held up.")
STEP_OPEN = Wait("An earlier step has to be confirmed first.")
CANCELLED = Failure("cancelled", "Someone asked to cancel it.")


class Bid(NamedTuple):
    """An operation that a worker asks to send, with the turn that it had before its reads."""

    operation: Operation
    turn: int
    reads: Reads
    stale_at: float = math.inf  # as `ends_after` gives it


class Objections:
    """Our own records, read once under the entity's lock for all the bids of one claim."""

    def __init__(self, entity: Entity, bids: Sequence[Bid], now: dt.datetime) -> None:
        operations = [bid.operation for bid in bids]
        self._entity, self._now = entity, now
        self._approvals = approvals.OnFile(entity, [each.digest for each in operations])
        self._late = _late(entity, operations)
        self._siblings = siblings_of_each(operations)
        # The bids' own operations as objects, so that one that is blocked stops being a twin.
        self._twins = [*may_resemble({bid.operation: bid.reads for bid in bids}), *operations]
        self._orders_taken: set[str] = set()

    def first(self, bid: Bid) -> Wait | Failure | None:
        return next(self._to(bid), None)

    def take_orders(self, operation: Operation) -> None:
        """The records were read before this one came to hold its orders."""
        self._orders_taken.update(operation.command.bill.orders)

    def _to(self, bid: Bid) -> Iterator[Wait | Failure]:
        """The reads are judged last, once they are known to be current."""
        operation, turn, reads, stale_at = bid
        yield from self._authority(operation)
        yield from self._earlier_tries(operation)
        yield from _steps(operation)
        others, orders = self._siblings[operation], operation.command.bill.orders
        if turns.turn(operation, others) != turn or self._orders_taken.intersection(orders):
            yield ORDER_BUSY
        if turns.unshown(self._entity, others, reads.orders, [*reads.others, *reads.own]):
            yield ORDER_LAGS
        if ends_after(0) >= stale_at:
            yield READS_STALE
        yield from changed(operation, reads, self._twins)

    def _authority(self, operation: Operation) -> Iterator[Wait | Failure]:
        entity = self._entity
        if operation.cancel_wished:
            yield CANCELLED
        if entity.mode == Mode.PAUSED:
            yield PAUSED
        if entity.mode != Mode.LIVE:
            yield Failure("shadow", f"{entity} went back to shadow mode, where nothing is written.")
        if failure := approvals.outdated(entity, operation.command):
            yield failure
        if failure := approvals.lapsed(operation, self._now, entity, self._approvals):
            yield failure

    def _earlier_tries(self, operation: Operation) -> Iterator[Failure]:
        resend, settings = operation.state == State.UNKNOWN, self._entity.destination.settings
        if resend and (why := unsafe_to_resend(history(operation), settings, self._now)):
            yield Failure("unsafe_resend", why)
        if self._late & {operation.business_key, operation.case_id}:
            yield Failure("duplicate", "An earlier try's bill has arrived late.")


def _late(entity: Entity, operations: Sequence[Operation]) -> set[object]:
    """Those of their business keys and cases on which a late bill stops claims."""
    same = Q(business_key__in=[each.business_key for each in operations])
    same |= Q(case_id__in=[each.case_id for each in operations])
    late = Operation.objects.filter(same, entity=entity, state=State.LATE)
    return {each for row in late.values_list("business_key", "case_id") for each in row}


def _steps(operation: Operation) -> Iterator[Wait | Failure]:
    states = [_state_of(step) for step in operation.command.after]
    for state in states:
        if state in NOT_WRITTEN:
            yield Failure("step_failed", f"An earlier step is {state}.".replace("_", " "))
    if not WRITTEN.issuperset(states):
        yield STEP_OPEN


def _state_of(step: Step) -> str:
    if earlier := Operation.objects.filter(digest=step.digest).first():
        return earlier.state
    # With no operation yet, it can still get one only while its proposal is the last word.
    decisions = ("proposal.made", "proposal.approved", "proposal.rejected", "proposal.withdrawn")
    last = Event.objects.filter(case_id=step.case, name__in=decisions).latest("number")
    undecided = (last.name, last.data["digest"]) == ("proposal.made", step.digest)
    return State.READY if undecided else State.CANCELLED
