"""Runs a function as machine code and as Python, and compares the two."""

import copy
from typing import NamedTuple

import numpy as np

from dryas.columns.kinds import Column, Objects
from dryas.compiler import drivers
from dryas.compiler.inputs import Input
from dryas.compiler.passes import lower
from dryas.compiler.program import Opened, Program


class Fell(NamedTuple):
    """In place of the result of a record that was left to Python."""

    reason: str


def opened(function, signatures, driver=drivers.map_rows):
    return Opened.of(Program(lower(function, driver, signatures)), function)


def compiled_results(function, records, driver=drivers.map_rows):
    """One for each record. Raises `NotCompiledError` if the function does not compile at all."""
    column = records if isinstance(records, Column) else Objects(list(records))
    passed = Input()
    return results_of(opened(function, [passed.add(column)], driver), passed, len(column))


def results_of(code, passed, count, memory=1 << 28, check=lambda: None):
    results = []
    while len(results) < count:
        outcome = code.run(passed, len(results), count, memory, check)
        traps, others = dict(zip(outcome.fallen, outcome.traps, strict=True)), iter(outcome.results)
        results += [
            Fell(str(code.program.obstacle(traps[row]))) if row in traps else next(others)
            for row in range(len(results), outcome.stop)
        ]
    return results


def shown(value):
    """A repr tells 1 from 1.0 and True, and 0.0 from -0.0. A set's order is left out."""
    if isinstance(value, set | frozenset):
        return f"{type(value).__name__}({sorted(map(shown, value))})"
    if type(value) in (list, tuple):
        return f"{type(value).__name__}({', '.join(map(shown, value))})"
    if isinstance(value, np.ndarray):  # the order in memory decides how later sums round
        flags = (value if value.dtype.kind in "fc" else value.astype(float)).flags
        order = "C" * flags.c_contiguous + "F" * flags.f_contiguous
        return f"array({value.tolist()}, {value.dtype}, {value.shape}, {order!r})"
    return repr(value)


def check(function, records, *, may_fall=False):
    """Asserts that each result is Python's, and returns the reasons of the records that fell.

    A record on which Python raises must fall. No other may, unless `may_fall`.
    """
    reasons = []
    for record, result in zip(records, compiled_results(function, records), strict=True):
        try:
            expected = shown(function(copy.deepcopy(record)))
        except Exception as error:
            expected = error
        if isinstance(expected, Exception):
            assert isinstance(result, Fell), f"{record!r} gives {result!r}, and not {expected!r}"
        elif isinstance(result, Fell):
            assert may_fall, f"{record!r} fell: {result.reason}"
            reasons.append(result.reason)
        else:
            assert shown(result) == expected, f"{record!r} gives {result!r}, and not {expected}"
    return reasons
