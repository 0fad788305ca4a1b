"""Each part has `run(options)`, which prints tables and gives figures for the last line."""
