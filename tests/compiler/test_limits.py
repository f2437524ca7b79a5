"""What machine code cannot hold is left to Python, and never ends the process."""

import operator
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dryas.columns.kinds import Objects
from dryas.compiler.inputs import Input
from dryas.compiler.ir import NotCompiledError
from dryas.system import machine_code
from tests.compiler.comparing import Fell, check, compiled_results, opened

EDGES = [0, 1, -1, 2, 63, 64, 2**31, 2**53 + 1, 2**62, 2**63 - 1, -(2**63), 1 - 2**63]


def test_no_integer_wraps_round():
    operations = (operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod)
    operations += (operator.truediv, operator.rshift, lambda a, b: -a, lambda a, b: abs(a))
    operations += (lambda a, b: a << b % 70, lambda a, b: a ** (b % 70), lambda a, b: a == b + 0.0)
    records = [(at, a, b) for at in range(len(operations)) for a in EDGES for b in EDGES]
    reasons = check(lambda r: operations[r[0]](r[1], r[2]), records, may_fall=True)
    assert 0 < len(reasons) < len(records) / 3


def test_a_record_that_overflows_in_a_loop_costs_no_other():
    def factorial(n):
        product = 1
        for i in range(2, n + 1):
            product *= i
        return product

    assert len(check(factorial, [20, 21, 3, 30, 0], may_fall=True)) == 2


def depth(n):
    return 1 + max(depth(n - 1), 0.5) if n else 0


def test_recursion_that_python_would_refuse_is_left_to_it():
    shallow, deep, endless = compiled_results(depth, [500, 5000, -1])
    assert shallow == depth(500)
    assert "too deep" in deep.reason
    assert "too deep" in endless.reason


def wide_depth(n, row):
    """Each call keeps some hundreds of bytes on the stack."""
    if not n:
        return row
    a, b, c, d = wide_depth(n - 1, (row[1], row[2], row[3], row[0]))
    return (b, c, d, a) if n % 2 else row


def test_recursion_stops_short_of_the_end_of_a_small_stack():
    row = ((1.5,) * 12,) * 4
    function = lambda n: wide_depth(n, row)[0][0]  # noqa: E731
    passed = Input()
    code = opened(function, [passed.add(Objects([5, 800]))])
    assert list(code.run(passed, 0, 2, 1 << 20, lambda: None).results) == [1.5, 1.5]
    outcome = on_a_small_stack(code.run, passed, 0, 2, 1 << 20, lambda: None)
    assert list(outcome.results) == [1.5]
    assert "too deep" in code.program.obstacle(*outcome.traps).reason


def test_the_compiler_does_not_run_on_a_small_stack():
    with pytest.raises(NotCompiledError, match="stack"):
        on_a_small_stack(compiled_results, depth, [5])


def on_a_small_stack(function, *arguments):
    usual = threading.stack_size(256 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(function, *arguments).result()
    finally:
        threading.stack_size(usual)


def test_huge_allocations_are_left_to_python():
    def allocating(record):
        kind, n = record
        if kind == 0:
            return len([0] * n)
        if kind == 1:
            return len([(0, 0.5, "ab")] * 3 * n)
        return len(list(range(n)))

    sizes = [10**9, 2**40, 2**60, 2**61 + 1, 2**63 - 1]
    results = compiled_results(allocating, [(kind, n) for kind in range(3) for n in [*sizes, 2]])
    assert [each for each in results if not isinstance(each, Fell)] == [2, 6, 2]


def test_a_container_that_grows_for_ever_is_left_to_python():
    def growing(n):
        chain = []
        while n:
            chain = [chain]
        return len(chain)

    endless, empty = compiled_results(growing, [1, 0])
    assert "too much memory" in endless.reason
    assert empty == 0


def test_types_that_nest_for_ever_are_not_compiled():
    def nesting(n):
        pair = None
        for i in range(n):
            pair = pair, i
        return pair

    with pytest.raises(NotCompiledError, match="nest"):
        compiled_results(nesting, [3])


def test_a_result_that_holds_itself_is_left_to_python():
    def circular(n):
        items = []
        items.append(items if n else 0)
        return items

    plain, circle = compiled_results(circular, [0, 1])
    assert plain == [0]
    assert isinstance(circle, Fell)


def test_only_the_newest_functions_stay_on_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for age, name in enumerate([*(f"{n}.old" for n in range(9)), "kernel"]):
        machine_code.save(name, b"code")
        os.utime(tmp_path / "dryas" / name, (0, 100 - age))
    machine_code.keep_newest(".old", 4)
    assert sorted(os.listdir(tmp_path / "dryas")) == ["0.old", "1.old", "2.old", "kernel"]
