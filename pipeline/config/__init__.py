"""A run's settings: their types, their presets, and how files and flags change them."""
