"""The write protocol: take a turn, read again, claim, send once, and reconcile by reading."""
