from ledger.models.audit import Event
from ledger.models.authority import Destination, Entity, Grant, Mode, Policy, Role, Token
from ledger.models.base import AppendOnly, BillHeader
from ledger.models.operations import Approval, Attempt, Observation, Operation, OperationOrder, Wish
from ledger.models.watching import Breach, Heartbeat, Slot, Watch

__all__ = [
    "AppendOnly",
    "Approval",
    "Attempt",
    "BillHeader",
    "Breach",
    "Destination",
    "Entity",
    "Event",
    "Grant",
    "Heartbeat",
    "Mode",
    "Observation",
    "Operation",
    "OperationOrder",
    "Policy",
    "Role",
    "Slot",
    "Token",
    "Watch",
    "Wish",
]
