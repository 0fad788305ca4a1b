"""An event, worded for a person."""

from collections import defaultdict

from ledger.models import Event

WORDS = {
    "destination.saved": "Destination {destination} saved as v{version}.",
    "entity.created": "Entity created, on {destination}.",
    "entity.renamed": "Named {name}.",
    "entity.destination_set": "Destination is now {destination}.",
    "entity.mode_set": "Mode changed from {from} to {to}. {reason}",
    "entity.contract_overridden": "Going live without a contract test of the destination.",
    "entity.operator_set": "Default operator: {operator}.",
    "policy.saved": "Policy saved as v{version}. {reason}",
    "user.created": "User {user} created.",
    "user.password_set": "Password set for {user}.",
    "user.email_set": "E-mail address set for {user}.",
    "user.activated": "User {user} activated.",
    "user.deactivated": "User {user} deactivated.",
    "grant.given": "Granted {role} to {user}.",
    "grant.revoked": "Revoked {role} from {user}.",
    "token.created": "Token {token} created.",
    "token.revoked": "Token {token} revoked.",
    "document.uploaded": "Uploaded {name}.",
    "proposal.made": "Proposed revision {revision}: {verdict}.",
    "proposal.approved": "Approved. {reason}",
    "proposal.rejected": "Rejected. {reason}",
    "operation.ready": "Ready to be written. {detail}",
    "operation.dispatching": "Attempt {attempt} claimed and sent.",
    "operation.unknown": "Outcome unknown. {detail}",
    "operation.drafted": "Draft {erp_id} read back, and equal. {detail}",
    "operation.confirmed": "Confirmed: bill {erp_id} read back, and equal.",
    "operation.mismatched": "Mismatched. {detail}",
    "operation.rejected": "Rejected by the ERP; nothing was written. {detail}",
    "operation.blocked": "Blocked, never sent. {detail}",
    "operation.cancelled": "Cancelled, never sent. {detail}",
    "operation.voided": "Voided. {detail}",
    "operation.stopped": "Not sent again. {detail}",
    "operation.assigned": "Owner: {owner}.",
    "operation.look_requested": "Asked for another look.",
}


def event_words(event: Event) -> str:
    data = {name: "nobody" if value is None else value for name, value in event.data.items()}
    return WORDS.get(event.name, event.name).format_map(defaultdict(str, data)).strip()
