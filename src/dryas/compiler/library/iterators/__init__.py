"""`itertools`, `functools` and `operator`."""

from dryas.compiler.library.iterators import caches, combinatorics, functions, streams

__all__ = ["caches", "combinatorics", "functions", "streams"]
