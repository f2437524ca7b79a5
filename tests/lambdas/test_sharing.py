"""Machine code works on copies. Where that could show, Python must run the record."""

import enum
import functools
from dataclasses import dataclass

import numpy as np
import pytest

import dryas
from dryas.compiler.drivers import flat_map_rows
from tests.compiler.comparing import check, compiled_results
from tests.programs import script


@pytest.fixture(autouse=True)
def in_this_process(compiling_at_once):
    with dryas.engine("serial"):
        yield


def test_a_dataclass_keeps_attributes_that_are_not_fields():
    @dataclass
    class Box:
        size: int
        scale = 1

    boxes = [Box(n) for n in range(300)]
    boxes[7].scale = 5
    scaled = dryas.from_partitions([boxes]).map(
        lambda box: [(box, box.size * box.scale) for _ in "a"]
    )
    assert [(box.scale, size) for ((box, size),) in scaled][6:9] == [(1, 6), (5, 35), (1, 8)]


def test_an_object_that_equals_only_itself_comes_back_as_itself():
    @dataclass(eq=False)
    class Site:
        place: int

    sites = [Site(0), Site(100)]
    nearest = dryas.range(90).map(lambda x: min(sites, key=lambda site: abs(site.place - x)))
    assert nearest.collect() == [sites[0]] * 51 + [sites[1]] * 39


def test_a_large_captured_container_is_not_copied_into_each_result():
    spectra = [[0.5] * 1000, [1.5] * 1000]
    for table in spectra, list(np.array(spectra)):
        chosen = dryas.range(50).map(lambda n, table=table: table[sum(range(n)) % 2]).collect()
        assert set(map(id, chosen)) == set(map(id, table))


def test_a_generator_may_change_what_it_has_yielded():
    def runs(n):
        run = [n]
        yield run
        run.append(1)

    def walk(n):
        state = np.zeros(3)
        yield state[:2]
        state += n

    for function, total in (runs, sum(range(50))), (walk, 0):
        items = dryas.range(50).flat_map(function)
        assert items.map_partitions(lambda each: map(sum, each)).sum() == total


def test_a_generator_of_new_lists_compiles():
    def rows(n):
        for first in range(n):
            row = []
            row.extend(range(first))
            yield row

    assert compiled_results(rows, [3, 1], flat_map_rows) == [[[], [0], [0, 1]], [[]]]


@pytest.mark.parametrize("first", [1, (1,), np.broadcast_to(1, 1)])
def test_a_stream_is_not_read_past_a_record_that_may_change(first):
    def reusing(_):
        yield from [first] * 500
        view = np.broadcast_to(buffer := np.zeros(1, int), 1)
        for buffer[0] in range(500):
            yield view

    stream = dryas.range(1).map_partitions(reusing)
    assert stream.map(lambda x: int(np.sum(x))).sum() == 500 + sum(range(500))
    assert stream.map(lambda x: x if type(x) is int else int(x[0])).sum() == 500 + sum(range(500))


@pytest.mark.parametrize(
    "views", [lambda a: (a[:3], a), lambda a: (a[::2], a[4:]), lambda a: (a[4:1:-1], a[:3])]
)
def test_arrays_that_share_memory_in_a_total_stay_joined(views):
    def add(total, x):
        if x == 5:
            return views(total[1])
        total[0][x % 3] += 1
        return total

    def zero():
        return np.zeros(3), np.zeros(6)

    numbers = [*range(300), 2**70, *range(6, 300)]
    total = dryas.from_partitions([numbers]).aggregate(dryas.Aggregator(zero, add, max))
    assert repr(total) == repr(functools.reduce(add, numbers, zero()))


def test_a_key_keeps_its_subclass_of_str():
    name = enum.StrEnum("Name", ["a"]).a
    check(lambda record: [type(key) is str for key in record], [{"a": 1}, {name: 2}], may_fall=True)


def test_a_class_that_changes_between_queries_is_compiled_again():
    names = script(
        """
        import dataclasses
        @dataclasses.dataclass
        class Point:
            x: int
        def step(n):
            return sum(Point(n).x for _ in "ab") if Point(n) else -1
        """,
        name=None,
    )
    step, point = names["step"], names["Point"]
    assert dryas.range(3).map(step).collect() == [0, 2, 4]
    point.__bool__ = lambda self: self.x > 0
    assert dryas.range(3).map(step).collect() == [-1, 2, 4]
    point.__init__ = lambda self, x: setattr(self, "x", x + 1)
    assert dryas.range(3).map(step).collect() == [2, 4, 6]
