"""Every decision, transition and change of authority, in a keyed hash chain for each entity."""

from uuid import UUID

from django.db import connection

from ledger import clock, signing
from ledger.models import Event
from ledger.values import Json

INSTALLATION = "*"  # the chain for what belongs to no one entity: destinations and people
SYSTEM = "erpcontrol"


def record(chain: str, name: str, actor: object, data: Json, case: UUID | None = None) -> Event:
    """Appends in the caller's transaction. The entity's lock, which it holds, orders the chain."""
    if not connection.in_atomic_block:
        raise RuntimeError("An event commits with the change that it records.")
    number, previous = head(chain)
    event = Event(
        chain=chain,
        number=number + 1,
        at=clock.now(),
        actor=str(actor),
        name=name,
        case_id=case,
        data=data,
    )
    event.signature = signing.sign("event", event.signed(previous))
    event.save(force_insert=True)
    return event


def head(chain: str) -> tuple[int, str]:
    """The number and signature of the chain's last event."""
    events = Event.objects.filter(chain=chain).order_by("-number")
    return events.values_list("number", "signature").first() or (0, "")


def heads() -> dict[str, tuple[int, str]]:
    """Kept somewhere else, these show later whether a chain's tail was cut off."""
    chains = Event.objects.order_by("chain").values_list("chain", flat=True).distinct()
    return {chain: head(chain) for chain in chains}
