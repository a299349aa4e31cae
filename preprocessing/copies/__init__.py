"""Exact and near copies of a text, which teach once."""
