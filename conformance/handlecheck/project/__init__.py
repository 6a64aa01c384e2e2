"""A user's project: its `handlecheck.toml`, its git history, and the drivers built from it."""
