"""What tells people how the ledger is doing: measures, health, charts and mail. It only reads,
but for keeping hourly counts and noting that a mail has gone."""
