"""Model, observations and queries to a tape that the engine runs."""
