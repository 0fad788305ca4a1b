"""Deciding a case."""

WORDS = {
    "document.uploaded": "Uploaded {name}.",
    "document.corrects": "Uploaded {name} as a correction.",
    "document.dismissed": "Dismissed {name}. {reason}",
    "document.retried": "Had {name} tried again.",
    "proposal.made": "Proposed revision {revision}: {verdict}.",
    "proposal.approved": "Approved. {reason}",
    "proposal.rejected": "Rejected. {reason}",
    "proposal.withdrawn": "Withdrawn. {reason}",
    "approval.renewed": "Approval renewed. {reason}",
    "proposal.conflicted": "Other content was proposed for this invoice, and refused.",
    "approval.given": "Gave approval {given} of {needed}. {reason}",
    "case.assigned": "Owner: {owner}. {why}",
    "case.commented": "Commented: {text}",
    "case.sent_back": "Sent back with a question: {text}",
    "case.answered": "Answered: {text}",
}
