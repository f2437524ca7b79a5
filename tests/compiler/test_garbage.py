"""A loop takes back the memory of each turn, and nothing that is still in use."""

import functools

import pytest

from dryas.columns.kinds import Objects
from dryas.compiler.inputs import Input
from tests.compiler.comparing import opened, results_of

TURNS = 20_000  # each of which makes some hundreds of bytes, in an arena of a megabyte


def in_a_small_arena(function):
    passed = Input()
    code = opened(function, [passed.add(Objects([3, TURNS]))])
    return results_of(code, passed, 2, memory=1 << 20)


def temporary_lists(n):
    total = 0
    for i in range(n):
        pairs = [(i, j) for j in range(i % 40)]
        total += len(pairs) + sum(j for _, j in pairs[-2:])
    return total


def temporary_text(n):
    def piece(i):
        text = "é" * (i % 90)
        for _ in range(3):
            text += str(i)
        return text

    return sum(len(piece(i)) for i in range(n))


def a_few_survive(n):
    best, kept, counts, log = "", [], {}, "log"
    for i in range(n):
        word = f"{'ab' * (i % 101)}{i * 7919 % 1000}"
        if word > best:
            best = word
        if i % 1000 == 7:
            kept.append([word, word[-3:] * 2])
            log += word[-2:]
        counts[word[-2:]] = i
    return best, kept, counts, log


def kept_by_a_callee(n):
    last = None

    def remember(depth, items):
        nonlocal last
        if depth:
            return remember(depth - 1, items)
        last = items
        raise ValueError

    for i in range(n):
        items = [i] * 50
        try:
            if i % 3000 == 1:
                remember(2, items)
        except ValueError:
            continue
    return last


@functools.cache
def label(i):
    return "x" * i + str(i)


def kept_by_a_cache(n):
    total = 0
    for i in range(n):
        total += len([0] * (i % 100)) + int(label(i % 7)[-1])
    return total


@pytest.mark.parametrize(
    "function", [temporary_lists, temporary_text, a_few_survive, kept_by_a_callee, kept_by_a_cache]
)
def test_a_long_loop_needs_little_memory(function):
    assert in_a_small_arena(function) == [function(3), function(TURNS)]
