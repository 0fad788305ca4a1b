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
    "operation.dispatching": "Attempt {attempt} claimed for sending.",
    "operation.unknown": "Outcome unknown. {detail}",
    "operation.drafted": "Draft {erp_id} read back, and equal. {detail}",
    "operation.confirmed": "Confirmed by reading the ERP. {detail}",
    "operation.mismatched": "Mismatched. {detail}",
    "operation.rejected": "Rejected by the ERP; nothing was written. {detail}",
    "operation.blocked": "Blocked, never sent. {detail}",
    "operation.cancelled": "Cancelled, never sent. {detail}",
    "operation.voided": "Voided. {detail}",
    "operation.stopped": "Not sent again. {detail}",
    "operation.assigned": "Owner: {owner}.",
    "operation.accepted": "Difference accepted. {detail}",
    "operation.not_applied": "Declared not applied. {detail}",
    "operation.late": "Late. {detail}",
    "operation.presumed": "Attempt {attempt} presumed. {detail}",
    "operation.linked": "Linked bill {erp_id}. {reason}",
    "operation.resend_asked": "Asked to resend. {reason}",
    "operation.post_asked": "Asked to post the draft. {reason}",
    "operation.discard_asked": "Asked to discard the draft. {reason}",
    "operation.discarding": "Attempt {attempt} claimed, to discard the draft.",
    "operation.cancel_wished": "Asked to cancel, after the claim. It undoes nothing. {reason}",
    "operation.bill_deleted": "Declared {bills} deleted. {reason}",
    "operation.noted": "Note: {text}",
    "approval.renewed": "Approval renewed. {reason}",
    "breach.raised": "Breach. {detail}",
    "breach.closed": "Breach on bill {erp_id} closed. {reason}",
    "entity.alert_set": "Alerts after {minutes} minutes.",
    "entity.restored": "Restored from a backup.",
    "proposal.conflicted": "Other content was proposed for this invoice, and refused.",
    "package.downloaded": "Downloaded the audit package.",
    "operation.look_requested": "Asked for another look.",
}


def event_words(event: Event) -> str:
    data = {name: "nobody" if value is None else value for name, value in event.data.items()}
    return WORDS.get(event.name, event.name).format_map(defaultdict(str, data)).strip()
