"""Changes to who may do what, and where. Each is audited, and repeating one changes nothing."""
