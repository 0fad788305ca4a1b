"""Giving an approval, and checking at the claim that one still stands."""

import datetime as dt
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db.models import Q

from ledger import access, audit, clock, signing
from ledger.command import Command
from ledger.models import Approval, Entity, Operation, Role
from ledger.operations import open_operation
from ledger.refusals import Conflict, Forbidden, Refusal
from ledger.states import HOLDS_KEY, State
from ledger.values import Json, digest


@dataclass(frozen=True)
class Failure:
    """A check that did not pass: its code, and a sentence for a person."""

    cause: str
    detail: str


def approve(
    entity: Entity, user: User, stored: Json, seen: str, reason: str
) -> tuple[Approval, Operation | None]:
    """Rule 2: approval and operation commit together. The caller holds the entity's lock."""
    if digest(stored) != seen:
        raise Conflict("The command does not match its digest. Nothing was approved.")
    command = Command.model_validate(stored)
    check_approvable(entity, user, command)
    if command.verdict == "review" and not reason:
        raise Refusal("Give a reason: this case has findings to review.")
    if Approval.objects.filter(digest=seen).exists():
        raise Conflict("This proposal has already been approved.")
    approval = sign(entity, user, seen, reason)
    data = {"digest": seen, "reason": reason, "shadow": approval.shadow}
    data["expires_at"] = approval.expires_at.isoformat()
    audit.record(entity.code, "proposal.approved", access.actor(user), data, command.case)
    if approval.shadow:
        return approval, None
    return approval, open_operation(entity, stored, seen, access.actor(user))


def require_independent_reviewer(user: User, command: Command) -> None:
    access.require(user, Role.REVIEWER, command.entity)
    if access.identities(user) & set(command.authors):
        raise Forbidden("You proposed or edited this case, so another reviewer must approve it.")


def check_approvable(entity: Entity, user: User, command: Command) -> None:
    require_independent_reviewer(user, command)
    if command.verdict == "hold":
        raise Refusal("A case on hold cannot be approved.")
    if failure := outdated(entity, command):
        raise Conflict(f"{failure.detail} Check the case again before approving it.")
    taken = Q(business_key=command.business_key) | Q(case_id=command.case)
    if Operation.objects.filter(taken, state__in=HOLDS_KEY | {State.LATE}).exists():
        raise Conflict("Another operation already holds this invoice.")


def outdated(entity: Entity, command: Command) -> Failure | None:
    destination = entity.destination
    approved_for = (command.entity, command.destination, command.destination_version)
    if approved_for != (entity.code, destination.name, destination.version):
        was = f"{command.destination} v{command.destination_version}"
        return Failure(
            "destination_changed", f"The destination changed from {was} to {destination}."
        )
    if command.policy_version != entity.policy_version:
        versions = f"v{command.policy_version} to v{entity.policy_version}"
        return Failure("policy_changed", f"The policy changed from {versions}.")
    return None


def lapsed(operation: Operation, now: dt.datetime) -> Failure | None:
    """Why no approval allows this operation to be sent now, if none does."""
    approvals = Approval.objects.filter(entity=operation.entity_id, digest=operation.digest)
    failure: Failure | None = Failure("no_approval", "No approval stands behind this command.")
    for approval in approvals.filter(shadow=False).select_related("approver").order_by("pk"):
        if (failure := _fault(approval, operation.command, now)) is None:
            break
    return failure


def _fault(approval: Approval, command: Command, now: dt.datetime) -> Failure | None:
    approver = approval.approver
    if not signing.verifies("approval", approval.signed(), approval.signature):
        return Failure("bad_signature", "The approval's signature does not verify.")
    if now >= approval.expires_at:
        return Failure(
            "expired", f"The approval expired on {approval.expires_at:%Y-%m-%d %H:%M} UTC."
        )
    if not access.holds(approver, Role.REVIEWER, command.entity):
        return Failure("grant_lost", f"{approver} is no longer a reviewer in {command.entity}.")
    return None


def sign(entity: Entity, user: User, digest: str, reason: str) -> Approval:
    now = clock.now()
    approval = Approval(
        entity=entity,
        digest=digest,
        approver=user,
        reason=reason,
        shadow=entity.in_shadow,
        approved_at=now,
        expires_at=now + dt.timedelta(hours=float(entity.rules.approval_hours)),
    )
    approval.signature = signing.sign("approval", approval.signed())
    approval.save(force_insert=True)
    return approval
