"""The ERP as the ledger sees it, and one adapter for each kind."""
