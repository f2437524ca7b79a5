"""A sweep that grew computes only its new points, and gives what it would without a checkpoint."""

import dataclasses
import random

import numpy as np
import pyarrow as pa
import pytest

import dryas


class Calls:
    """Notes its records in a file, since what it holds is part of a checkpoint's identity."""

    def __init__(self, path):
        self.path = path

    def __call__(self, record):
        with self.path.open("a") as log:
            log.write(".")
        return record

    def taken(self):
        self.path.touch()
        count = self.path.stat().st_size
        self.path.unlink()
        return count


@pytest.fixture
def run(tmp_path):
    """Returns how many points were computed."""
    calls = Calls(tmp_path / "calls")

    def run(points, then=lambda query: query):
        query = then(points.map(calls))
        with dryas.engine("serial"):
            saved = list(query.cache(checkpoint=tmp_path / "saved").partitions())
            count = calls.taken()
            assert repr(saved) == repr(list(query.partitions()))
        calls.taken()
        return count

    return run


@dataclasses.dataclass
class Setting:
    rate: int


def listed(count):
    return dryas.from_iterable(range(count))


@pytest.mark.parametrize(
    ("points", "new"),
    [
        (dryas.range, 2),
        (lambda n: dryas.range(200 * n, partitions=7), 400),
        (lambda n: dryas.from_iterable([0.5] * n), 2),
        (lambda n: dryas.from_iterable(map(Setting, range(n))), 2),
        (lambda n: dryas.from_iterable({"a": [i]} for i in reversed(range(n))), 2),
        (lambda n: dryas.from_partitions([[0], range(1, n)]), 2),
        (lambda n: dryas.from_numpy(np.arange(2.0 * n).reshape(n, 2)), 2),
        (lambda n: dryas.from_arrow(pa.table({"x": range(n)})), 2),
        (lambda n: listed(n).map(str).cache().enumerate(), 2),
        (lambda n: listed(n).cross(listed(n)), 16),
        (lambda n: listed(n).concat(listed(n).map(str)), 4),
        (lambda n: listed(9).zip(listed(n)), 2),
    ],
)
def test_only_new_points_are_computed(run, points, new):
    run(points(3))
    assert [run(points(5)), run(points(5)), run(points(3))] == [new, 0, 0]


@pytest.mark.parametrize("seed", range(12))
def test_a_grid_may_grow_anywhere_under_any_operators_on_records(run, seed):
    def then(query):
        for operator in operators:
            query = operator(query)
        return query

    rng = random.Random(seed)
    choices = [
        lambda q: q.map(lambda x: x + 1),
        lambda q: q.map(lambda x: 3 * x, threads=2),
        lambda q: q.filter(lambda x: x % 3),
        lambda q: q.flat_map(lambda x: range(x, x + x % 4)),
    ]
    operators, grid = rng.choices(choices, k=3), []
    for more in 20, 7, 300:
        for _ in range(more):
            grid.insert(rng.randint(0, len(grid)), rng.randrange(50))
        assert run(dryas.from_iterable(grid, partitions=rng.randint(1, 9)), then) == more


def test_a_point_that_has_moved_is_new_if_its_position_is_used(run):
    run(dryas.from_iterable("abd").enumerate())
    assert run(dryas.from_iterable("abcd").enumerate()) == 2


def test_equal_points_of_other_types_are_new(run):
    run(dryas.from_iterable([0, 1, (1,)]))
    assert run(dryas.from_iterable([0, 1.0, True, (1.0,), [1]])) == 4


@pytest.mark.parametrize("read", [dryas.read_text, dryas.read_csv])
def test_more_files_and_longer_ones(run, write, read):
    folder = write("x\n1\n2\n", "in/b.csv").parent
    run(read(folder))
    write("x\n3\n", "in/a.csv")
    write("x\n1\n2\n4\n", "in/b.csv")
    assert run(read(folder)) == (3 if read is dryas.read_text else 2)


def test_a_lost_or_damaged_part_costs_only_its_points(run, tmp_path):
    run(dryas.range(6, partitions=3))
    (tmp_path / "saved" / "part-00000").unlink()
    (tmp_path / "saved" / "part-00001").write_bytes(b"dryas")
    assert run(dryas.range(7)) == 5


@pytest.mark.parametrize(
    "then",
    [
        lambda q: q.map_partitions(lambda part: [sum(part)]),
        lambda q: q.sort_by(abs).map(abs),
        lambda q: q.filter(bool).enumerate().map(str),
    ],
)
def test_results_that_depend_on_other_records_are_refused(run, then):
    run(dryas.range(3), then)
    with pytest.raises(dryas.InputError, match="the input has changed"):
        run(dryas.range(5), then)


def test_another_input_or_another_function_is_no_growth(run):
    run(dryas.range(3))
    for points in dryas.range(2), dryas.range(1, 4), dryas.range(10, 20):
        with pytest.raises(dryas.InputError, match="the input has changed"):
            run(points)
    with pytest.raises(dryas.InputError, match="has changed"):
        run(dryas.range(5), lambda query: query.map(str))
