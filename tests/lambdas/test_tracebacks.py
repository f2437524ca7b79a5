"""A traceback from another process reads as it does at home, on each version of Python."""

import subprocess
import sys

import pytest

PROGRAM = """
import dryas, sys, traceback

class Unpicklable(Exception):
    def __reduce__(self):
        raise TypeError

def inner(x):
    y = x + 1
    return y + 10 // (x - 3)

def outer(x):
    try:
        return 1 + inner(
            x)
    except ZeroDivisionError as error:
        raise KeyError(x) from error

def refuse(x):
    if x == 3:
        raise Unpicklable("no")

def show(query, **options):
    try:
        with dryas.engine(**options):
            query.collect()
    except Exception:
        print(traceback.format_exc(), end="=====")

numbers = dryas.range(5, partitions=1)
for query in numbers.map(lambda x: x).map(lambda x: 2 * outer(x)), numbers.map(refuse):
    for options in {"name": "serial"}, {"isolate": True}:
        show(query, **options)

"""


@pytest.mark.parametrize("way", ["file", "-c", "stdin", "REPL"])
def test_a_workers_traceback_has_the_lines_and_marks_of_the_drivers(way, write):
    ways = {"file": [write(PROGRAM, "job.py")], "-c": ["-c", PROGRAM], "stdin": [], "REPL": ["-i"]}
    command = [sys.executable, *ways[way]]
    done = subprocess.run(command, input=PROGRAM, capture_output=True, text=True, check=True)
    chained, from_a_worker, unpicklable, also_from_a_worker, _ = done.stdout.split("=====")
    assert (from_a_worker, also_from_a_worker) == (chained, unpicklable)
    assert "in inner" in from_a_worker
    if way == "file" or (way != "stdin" and sys.version_info >= (3, 13)):  # which keeps the source
        assert "return y + 10 // (x - 3)\n               ~~~^^~~~~~~~~\n" in from_a_worker
