"""Sentence vectors, and the landmarks that stand for them among a row's words."""
