"""Compares compiled expressions with NumPy, bit for bit: `python -m tests.compiler.arrays 0 20`.

Each seed tries all of `array_expressions.txt`, with two dtypes and with arrays in many layouts.
"""

import argparse
import collections
import math
import platform
import re
import statistics
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np

from dryas.columns.kinds import Objects
from dryas.compiler import drivers, machine
from dryas.compiler.inputs import Input
from dryas.compiler.passes import lower
from dryas.compiler.program import Opened, Program
from dryas.compiler.registry import outlined
from tests.compiler.comparing import Fell, compiled_results, results_of, shown

_MODULES = {"np": np, "math": math, "statistics": statistics, "collections": collections}
_AWKWARD = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 1e-310, 1e308, -1e308, np.inf, -np.inf, np.nan]
_LENGTHS = [0, 1, 2, 3, 3, 4, 7, 8, 9, 17, 40, 130, 300]  # about those where NumPy changes method
_PLAIN_LENGTHS = [3, 4, 8, 17, 130]
_DTYPES = ["f8", "f8", "f8", "f4", "f4", "i8", "i8", "i4", "i1", "u1", "u8", "?", "c16"]
_NAMES = "x, y, a, b, m, n, i, f"
_IS_ARM = platform.machine() in ("aarch64", "arm64")


@cache
def topics():
    text = Path(__file__).with_name("array_expressions.txt").read_text("utf-8")
    found = re.findall(r"^\[(.+)\]\n((?:.+\n)+)", text, re.MULTILINE)
    return {name: re.split(" ¦ |\n", body.strip()) for name, body in found}


def plain_record(random):
    """Of doubles, such as no expression has an excuse to leave to Python."""
    length = random.choice(_PLAIN_LENGTHS)
    shapes = [(), (), length, length, (5, length), (5, length)]
    arrays = (numbers(random, "f8", each)[()] for each in shapes)
    return *arrays, int(random.integers(1, 3)), float(random.uniform(0.1, 3))


def odd_record(random, first, second, size=None):
    rows, length = size or (random.choice([0, 1, 1, 2, 3, 3, 5, 9, 9, 20]), random.choice(_LENGTHS))
    draw = partial(numbers, random, oddity=random.choice(["", "", "", "limits", "limits", "zeros"]))
    arrays = (
        _laid_out(random, draw(dtype, shape))
        for shape in [(), length, (rows, length)]
        for dtype in (first, second)
    )
    return *arrays, int(random.integers(-3, 7)), float(draw("f8", ()))


def _laid_out(random, array):
    if not array.ndim:
        return array[()]
    if is_turned := random.random() < 0.3:
        array = array.T
    steps = random.choice([1, 1, 1, 1, 1, 2, -1, -2], array.ndim)
    room = np.zeros(np.abs(steps) * array.shape, array.dtype)
    view = room[tuple(slice(None, None, step) for step in steps)]
    view[...] = array
    return view.T if is_turned else view


def numbers(random, dtype, shape, *, oddity=""):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return random.random(shape) < 0.5
    if dtype.kind == "c":
        made = np.empty(shape, dtype)
        made.real, made.imag = (numbers(random, "f8", shape, oddity=oddity) for _ in range(2))
        return made
    if dtype.kind == "f":
        made = random.normal(size=shape) * 10.0 ** random.integers(-1, 2, shape)
        awkward = random.choice(_AWKWARD, shape)
    else:
        limits = np.iinfo(dtype)
        made = random.integers(max(limits.min, -9), 10, shape)
        awkward = random.choice([0, 1, limits.min, min(limits.max, 2**63 - 1)], shape)
    if oddity == "zeros":  # whose signs show which of two equal numbers was chosen
        return random.choice([0.0, -0.0, 0.0, -0.0, random.integers(2)], shape).astype(dtype)
    with np.errstate(all="ignore"):
        return np.where(random.random(shape) < 0.3 * bool(oddity), awkward, made).astype(dtype)


def agree(function, records, *, may_fall=False):
    """As `comparing.check`; but a record on which NumPy warns must fall too."""
    results = compiled_results(function, records)
    wrong, reasons = _judged(function, records, results)
    assert not wrong, wrong[0]
    assert may_fall or not reasons, reasons[0]
    return reasons


def outcomes(expressions, records):
    """For each: its wrong answers, and why records fell that NumPy takes in silence.

    They share one module, which is not optimised, since that takes a fraction of the time.
    """
    scope = dict(_MODULES, __name__="generated")
    functions = [eval(f"lambda {_NAMES}: ({each.lstrip('?')})", scope) for each in expressions]
    lines = ["def chosen(record):", f"    at, {_NAMES} = record"]
    for at, function in enumerate(functions):
        scope[f"function{at}"] = outlined(function)
        lines.append(f"    if at == {at}: return function{at}({_NAMES})")
    exec("\n".join(lines), scope)
    rows = [(at, *record) for at in range(len(functions)) for record in records]
    passed = Input()
    lowered = lower(scope["chosen"], drivers.map_rows, [passed.add(Objects(rows))])
    program, translate = Program(lowered), partial(machine.translated, is_optimised=False)
    program.code = machine.MachineCode(lowered.assembly, lowered.externals, translate)
    results = iter(results_of(Opened.of(program, scope["chosen"]), passed, len(rows)))
    return {
        expression: _judged(
            lambda row, f=f: f(*row), records, [next(results) for _ in records], _shower(expression)
        )
        for expression, f in zip(expressions, functions, strict=True)
    }


def _shower(expression):
    """On Arm, NumPy's own sort gives zeros other signs from one call to the next."""
    if _IS_ARM and re.search(r"\b(sort|unique)\(", expression):
        return lambda value: re.sub(r"-0\.0\b", "0.0", shown(value))
    return shown


def _judged(function, records, results, show=shown):
    wrong, reasons = [], []
    for record, result in zip(records, results, strict=True):
        try:
            with warnings.catch_warnings(action="error"):
                expected = show(function(record))
        except Exception as error:
            expected = error
        if isinstance(result, Fell):
            reasons += [result.reason] * isinstance(expected, str)
        elif show(result) != expected:
            wrong.append(f"{shown(result)}, and not {expected!r}, for {shown(record)}")
    return wrong, reasons


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("stop", type=int)
    given, differences = parser.parse_args(), 0
    for seed in range(given.first, given.stop):
        random = np.random.default_rng(seed)
        for expressions in topics().values():
            dtypes = random.choice(_DTYPES, 2)
            records = [odd_record(random, *dtypes) for _ in range(100)]
            for expression, (wrong, _) in outcomes(expressions, records).items():
                differences += bool(wrong)
                if wrong:
                    print(f"Seed {seed}, {dtypes}, {expression}: {min(wrong, key=len)}", flush=True)
    return bool(differences)


if __name__ == "__main__":
    raise SystemExit(main())
