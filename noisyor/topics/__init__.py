"""A trained model, and what one asks of it."""
