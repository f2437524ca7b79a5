"""`set` and `frozenset`."""
