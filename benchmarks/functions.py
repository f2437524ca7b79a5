"""Whole functions on one core, from a list to a list: against CPython, PyPy, Numba and Tuplex.

PyPy is `pypy3` on the PATH. `make bench` installs Tuplex in an environment of its own.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from contextlib import ExitStack
from statistics import geometric_mean, median

import numba
import numpy as np

import dryas
from benchmarks.function_cases import CASES, case
from benchmarks.other_pythons import PEERS, in_another_python
from benchmarks.timing import print_header, print_lead, print_row, race

COMPILERS = "dryas", "pypy", "numba", "tuplex"
COLD = """
import sys, time, dryas, pyarrow
from benchmarks.function_cases import case
function, records = case(sys.argv[1])
with dryas.engine("serial"):
    dryas.from_iterable([1.5]).map(lambda x: [each for each in range(int(x))]).collect()
    started = time.perf_counter()
    dryas.from_partitions([records[:300]]).map(function).count()
    middle = time.perf_counter()
    dryas.from_partitions([records[:300]]).map(function).count()
print(2 * middle - started - time.perf_counter())
"""


def in_numba(function, records):
    """The function as it is written, in a compiled loop over records that are converted untimed."""
    compiled = numba.njit(function)
    loop = numba.njit(lambda values: [compiled(value) for value in values])
    values = numba.typed.List(records) if isinstance(records[0], str) else np.array(records)
    return lambda: loop(values)


def seconds_to_compile(name):
    """With nothing on disk, in a process that has loaded the compiler."""
    with tempfile.TemporaryDirectory() as empty:
        cold = {"NUMBA_CACHE_DIR": empty, "XDG_CACHE_HOME": empty, "DRYAS_COMPILE": "always"}
        command = [sys.executable, "-c", COLD, name]
        return float(subprocess.check_output(command, env=os.environ | cold))


def compare(name):
    """The lead over CPython of each that gives its answer."""
    function, records = case(name)
    contenders = {
        "loop": lambda: [function(record) for record in records],
        "dryas": lambda: dryas.from_iterable(records).map(function).collect(),
    }
    expected, notes = contenders["loop"](), {}
    with ExitStack() as stack:
        peers = {each: in_another_python(stack, each, name) for each in PEERS if PEERS[each]}
        for peer, run in {**peers, "numba": in_numba(function, records)}.items():
            try:
                notes[peer] = None if run() == expected else "wrong"
            except Exception as error:
                notes[peer] = "never ends" if isinstance(error, TimeoutError) else "refuses"
            if not notes[peer]:
                contenders[peer] = run
        times = race(contenders, exempt=notes)
    leads = {each: times["loop"].median / timing.median for each, timing in times.items()}
    cells = [
        f"{leads[each]:.1f}×" if each in leads else notes.get(each, "not installed")
        for each in COMPILERS
    ]
    compiling = median(seconds_to_compile(name) for _ in range(5))
    print_row(f"`{name}`", times["loop"], times["dryas"], *cells, f"{compiling:.2f} s")
    return leads


if __name__ == "__main__":
    warnings.simplefilter("ignore", numba.NumbaWarning)
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    print_header("function", "CPython", "dryas", "its lead", "PyPy", "Numba", "Tuplex", "compiling")
    kinds = []
    with dryas.engine("local", workers=1):
        for kind, functions in CASES.items():
            names = [each.__name__ for each in functions]
            if leads := [compare(each) for each in names if each in (sys.argv[1:] or names)]:
                means = {
                    peer: geometric_mean(each[peer] for each in leads)
                    for peer in COMPILERS
                    if all(peer in each for each in leads)
                }
                cells = (f"**{means[peer]:.1f}×**" if peer in means else "" for peer in COMPILERS)
                print_row(f"**{kind}**", "", "", *cells, "")
                kinds.append(means)
    job = "functions with loops, on one core"
    print_lead(job, "a plain loop", *(each["dryas"] for each in kinds))
    if PEERS["pypy"]:
        print_lead(job, "PyPy", *(each["dryas"] / each["pypy"] for each in kinds))
