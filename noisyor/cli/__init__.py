"""The commands, and all that they print."""
