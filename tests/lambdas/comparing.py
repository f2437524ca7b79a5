"""Runs a function through a query and in a plain loop, and sees whether the query called it."""

import sys
from typing import NamedTuple
from unittest import mock

import dryas
from dryas.columns.from_python import FEWEST_ROWS
from dryas.compiler import cache
from dryas.compiler.passes import lower


class Outcome(NamedTuple):
    text: str  # a repr tells 1 from 1.0 and True, and 0.0 from -0.0
    raised: bool = False


def outcome_of(run):
    try:
        return Outcome(repr(run()))
    except Exception as error:
        return Outcome(f"{type(error).__name__}: {error}", raised=True)


def _lower_unwatched(*arguments):
    """Lowering only reads the function, in very many calls, which a profiler would slow."""
    watcher = sys.getprofile()
    sys.setprofile(None)
    try:
        return lower(*arguments)
    finally:
        sys.setprofile(watcher)


def calls_during(run, function):
    """The outcome on the serial engine, and how often the function's own code ran."""
    code, calls = getattr(function, "__code__", None), []
    with dryas.engine("serial"), mock.patch.object(cache, "lower", _lower_unwatched):
        sys.setprofile(lambda frame, event, _: frame.f_code is code and calls.append(event))
        try:
            return outcome_of(run), calls.count("call")
        finally:
            sys.setprofile(None)


def check_map(function, query, records=None):
    """Asserts Python's outcome, and returns whether it came without one call of the function."""
    records = query.collect() if records is None else records
    expected = outcome_of(lambda: [function(record) for record in records])
    actual, calls = calls_during(query.map(function).collect, function)
    assert actual == expected
    return not calls


def many(*values):
    """Enough of these values to be worth compiling for."""
    return dryas.from_partitions([list(values) * FEWEST_ROWS])
