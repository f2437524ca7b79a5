"""Folds: of a whole query, and of the records of each key."""
