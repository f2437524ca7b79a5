"""Python's operations on whole columns.

An operation returns None for types that it does not know, and raises `NotCompiledError` for values
on which it could differ from Python. It need not count its arguments: `apply` takes a `TypeError`
for None.
"""
