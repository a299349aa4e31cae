"""Logging to MLflow, and serving what was logged."""
