"""Loops, generators, exceptions and patterns."""

from dataclasses import dataclass

import pytest

from dryas.compiler.ir import NotCompiledError
from tests.compiler.comparing import Fell, check, compiled_results

SMALL = range(-2, 14)


def test_loops_break_continue_and_have_an_else():
    def loops(n):
        seen = []
        for i in range(n):
            if i % 3 == 1:
                continue
            j = i
            while j > 0:
                j -= 2
                if j == 5:
                    break
                if j % 3:
                    continue
                seen.append(j)
            else:
                seen.append(-i)
                continue
            if i > 8:
                break
        else:
            seen.append(100)
        while True:
            if (n := n - 4) < 0:
                return seen, n

    check(loops, SMALL)


def test_only_the_arm_that_is_taken_can_overflow():
    def chosen(n):
        return (3 * n + 1 if n % 2 else n // 2), (n - 7 if n > 0 else 2)

    def added(n):
        total = other = n
        if n % 4 == 0:
            total += n
            other = total - 1
        return total, other

    edges = [2**63 - 2, -(2**63), 2**63 // 3 + 2, -(2**63 // 3) - 2, 2**63 // 3 - 1]
    check(chosen, [*range(-9, 9), *edges])
    check(added, [*range(-9, 9), 2**63 - 1, 2**62 - 4, 1 - 2**63, 0.5, True])
    assert len(check(chosen, [2**63 // 3 + 1, -(2**63 // 3) - 1], may_fall=True)) == 2
    assert len(check(added, [2**62, -(2**62)], may_fall=True)) == 2


@pytest.mark.parametrize("factor", [2, 3, 10, 2**62, 2**63 - 1])
def test_a_multiple_falls_just_where_it_overflows(factor):
    near = [sign * (2**63 // factor) + step for sign in (1, -1) for step in range(-2, 3)]
    too_large = [n for n in near if not -(2**63) <= n * factor < 2**63]
    fallen = check(eval(f"lambda n: n * {factor}"), near, may_fall=True)
    assert len(fallen) == len(too_large)


def test_a_variable_may_change_its_type():
    def changing(n):
        total, last, word = 0, None, "a"
        for i in range(n):
            total += 0.5 if i == 4 else i
            last = (i, last is None) if i % 3 else "third" if i else None
            word = word + "é" if i > 6 else "b"
        return total, last, word, n > 3 and n, n % 2 or None

    check(changing, SMALL)


def test_variables_swap_and_are_read_before_they_change():
    def swapping(n):
        a, b, c = 0, 1, 2.5
        for _ in range(n):
            a, b, c = b, c, a + b
        return a, b, c, n + (n := 2 * n) + n, (a, a := 7, a), 0 < (b := n) < 9 != b

    check(swapping, SMALL)


def test_a_variable_without_a_value_is_left_to_python():
    def unset(n):
        for i in range(n):
            last = i
        if n == 5:
            del last
        return last

    check(unset, SMALL)


def test_comprehensions_have_their_own_variables():
    def comprehensions(n):
        i = "kept"
        grid = [[i * j for j in range(i) if j != 2] for i in range(n)]
        late = [lambda: i for i in range(n)]  # noqa: B023
        found = [last := k for row in grid for k in row if k % 2]
        return i, grid, [f() for f in late], {k: -k for k in found}, found and last

    check(comprehensions, SMALL)


def test_unpacking():
    def unpacking(n):
        (a, b), [c, *rest] = (n, 0.5), range(n)
        *front, d, e = rest
        f, g = "xé"
        return a, b, c, front, d, e, f, g, [*rest, *front], (*front, 1)

    check(unpacking, SMALL)


def test_generators_keep_their_place():
    def walk(n):
        yield "start"
        for i in range(n):
            for j in range(i):
                if j == 3:
                    break
                yield i, j
            if i == 9:
                return
        yield from (k / 2 for k in range(n) if k % 4)

    def use(n):
        steps = walk(n)
        first, taken = next(steps), []
        for step in steps:
            taken.append(step)
            if len(taken) == 4:
                break
        return first, taken, list(steps), next(steps, None)

    check(use, SMALL)


def test_a_generator_runs_only_when_asked():
    def lazy(n):
        log, scale = [], 1
        scaled = (log.append(i) or i * scale for i in range(n))
        scale = 10
        log.append(-1)
        return any(each > 30 for each in scaled), log

    check(lazy, SMALL)


def test_stop_iteration_does_not_leave_a_generator():
    def leaking(n):
        return list(next(iter(range(i, 5))) for i in range(n))  # noqa: C400

    check(leaking, SMALL)


def test_a_generator_with_finally_is_left_to_python():
    def tidy(log):
        try:
            yield 1
        finally:
            log.append("closed")

    def use(n):
        next(tidy(log := []))
        return log

    with pytest.raises(NotCompiledError, match="finally"):
        compiled_results(use, SMALL)


class OddError(ValueError):
    pass


def test_handlers_are_chosen_by_class():
    def risky(i):
        if i == 7:
            raise OddError("seven")
        if i == 8:
            raise AssertionError
        return [10, 20, 30, 40, 50][i] // (i - 2) + {0: 1, 1: 2, 2: 3, 4: 4}[i]

    def handling(n):
        log = []
        for i in range(n):
            try:
                try:
                    log.append(risky(i))
                except (KeyError, ZeroDivisionError) as error:  # noqa: F841
                    log.append(-1)
                    continue
                except ValueError:
                    log.append(-2)
                else:
                    log.append(-3)
                finally:
                    log.append(-4)
            except LookupError:
                log.append(-5)
            except Exception:
                if n > 11:
                    break
                return log
        return log, None

    check(handling, SMALL)


def test_a_handler_sees_what_was_done_before_the_error():
    def partly(n):
        done, items = 0, [1]
        try:
            for i in range(5, -5, -1):
                done += 1
                items.append(n // (i - n))
                done += 0.5
        except ArithmeticError:
            return done, items
        finally:
            items.append(0)

    check(partly, SMALL)


def test_a_handler_does_not_catch_what_python_would_not_raise():
    def large(n):
        try:
            return n * 2**62
        except Exception:
            return -1

    assert [isinstance(each, Fell) for each in compiled_results(large, [1, 2])] == [False, True]


@dataclass
class Point:
    x: int
    y: int


def test_match():
    def matching(value):
        match value:
            case Point(x, y=y):
                return x - y
            case {"kind": "a", "size": size}:
                return size
            case {}:
                return "mapping"
            case None | True:
                return "constant"
            case 0 | "zero":
                return "zero"
            case (0, y):
                return y
            case [x, y] if x == y:
                return "twice"
            case [first, *rest]:
                return first, rest
            case int(n) | float(n):
                return n + 1
            case str():
                return "text"
        return "other"

    values = [None, True, False, 0, 0.0, 3, 2.5, "zero", "ab", (0, 5), (4, 4), (1, 2), [], [7]]
    values += [[0, 1], [1, 2, 3], {"kind": "a", "size": 3}, {"kind": "b", "size": 4}]
    check(matching, [*values, Point(0, 2), Point(1, 2)])
