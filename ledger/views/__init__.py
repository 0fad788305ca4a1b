"""The pages of operators and admins. Each parses, calls one named function, and renders."""
