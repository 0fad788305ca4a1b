"""What tells people how the ledger is doing: measures, health, charts and mail. It only reads,
but for noting that a mail has gone."""
