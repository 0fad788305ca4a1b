from ledger.models.audit import Event
from ledger.models.authority import Destination, Entity, Grant, Mode, Policy, Role, Token
from ledger.models.base import AppendOnly, BillHeader
from ledger.models.operations import Approval, Attempt, Observation, Operation, OperationOrder

__all__ = [
    "AppendOnly",
    "Approval",
    "Attempt",
    "BillHeader",
    "Destination",
    "Entity",
    "Event",
    "Grant",
    "Mode",
    "Observation",
    "Operation",
    "OperationOrder",
    "Policy",
    "Role",
    "Token",
]
