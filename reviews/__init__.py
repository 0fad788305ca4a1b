"""What should be written: intake, evidence, matching and the decision."""
