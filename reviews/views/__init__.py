"""The pages of clerks and reviewers. Each parses, calls one named function, and renders."""
