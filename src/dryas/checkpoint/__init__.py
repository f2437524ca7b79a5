"""Saved work that a later run continues from, and the proof that it is of the same computation."""
