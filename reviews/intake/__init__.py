"""From a supplier's document, or a person's typing, to an invoice that can be proposed."""
