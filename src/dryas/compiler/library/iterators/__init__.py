"""`itertools`, `functools` and `operator`."""
