"""A run's folder, its lock, and what in it is stale."""
