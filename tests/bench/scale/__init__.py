"""Pages at a million operations: `python -m tests.bench.scale --help`."""
