"""Auditing a token's refused attempts to go beyond its rights.

One such attempt may be a slip. Several suggest an agent that is following a supplier's words.
"""

import datetime as dt

from ledger import access, audit, clock
from ledger.models import Entity, Event, Token
from reviews.models import Case

EVENT = "token.refused"
LONGEST = 200  # characters kept of what was attempted
MOST, WINDOW = 20, dt.timedelta(hours=1)  # for one token in one chain
TAIL = 2000  # events searched for earlier ones, so that a long chain costs no more than a short one


def record(token: Token, attempted: str, entity: str = "", case: Case | None = None) -> None:
    """Call it outside any transaction: the refusal must not roll its own record back."""
    aimed_at = case.entity_id if case else _storable(entity)
    chain = Entity.objects.filter(pk=aimed_at).first() or token.entities.order_by("pk").first()
    actor = access.actor(token)
    if chain is None or _lately(chain.code, actor) >= MOST:
        return  # before the lock, which an agent in a loop would otherwise keep taking
    with access.locked(chain.code, durable=True):
        if (count := _lately(chain.code, actor) + 1) > MOST:
            return
        data = {"token": token.name, "attempted": _storable(attempted), "entity": aimed_at}
        if count == MOST:
            data["note"] = f"That makes {MOST} within an hour; any more go unrecorded for a while."
        audit.record(chain.code, EVENT, actor, data, case.id if case else None)


def _lately(chain: str, actor: str) -> int:
    tail = Event.objects.filter(chain=chain, number__gt=audit.head(chain)[0] - TAIL)
    return tail.filter(name=EVENT, actor=actor, at__gt=clock.now() - WINDOW).count()


def _storable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text[:LONGEST])
