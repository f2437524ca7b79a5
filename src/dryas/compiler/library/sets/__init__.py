"""`set` and `frozenset`."""

from dryas.compiler.library.sets import operations

__all__ = ["operations"]
