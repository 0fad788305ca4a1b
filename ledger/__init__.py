"""What may be, and was, written: authority, approvals, operations and audit."""
