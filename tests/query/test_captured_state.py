"""What a function captures, and how it reads its partition, when either may mislead."""

import argparse
import dataclasses
import py_compile
import sys
import warnings
from functools import partial
from itertools import islice

import numpy as np
import pytest

import dryas
from tests.programs import output_of, python

pytestmark = pytest.mark.filterwarnings("error::dryas.DryasWarning")


@dataclasses.dataclass(slots=True)
class Parameters:
    rate: int

    def scaled(self, x):
        return x * self.rate


@pytest.mark.parametrize(
    ("held", "change"),
    [
        ({"rate": 1}, lambda held: held.update(rate=1.0)),
        ([], lambda held: held.append(1)),
        ({1}, lambda held: held.add(2)),
        (({"model": {"rates": [1]}},), lambda held: held[0]["model"]["rates"].pop()),
        (np.zeros(3), lambda held: held.fill(1)),
        (Parameters(1), lambda held: setattr(held, "rate", 2)),
        (argparse.Namespace(rate=1), lambda held: setattr(held, "rate", 2)),
    ],
)
def test_a_container_that_changes_before_the_run_is_named_once(held, change):
    def read(*_):
        return [len(repr(held))]

    numbers, fold = dryas.range(2), dryas.Aggregator(read, read, read)
    queries = [
        numbers.map(read),
        numbers.map(partial(lambda x, held: x, held=held)),
        numbers.map_partitions(lambda part: read()),
        numbers.sort_by(read),
        numbers.aggregate_by(bool, fold),
    ]
    change(held)
    for query in queries:
        with pytest.warns(dryas.DryasWarning, match="'held' has changed") as said:
            query.collect()
        assert said[0].filename == __file__
        query.collect()


def test_the_object_of_a_method_is_watched():
    parameters = Parameters(1)
    query = dryas.range(3).map(parameters.scaled)
    parameters.rate = 2
    with pytest.warns(dryas.DryasWarning, match="has changed"):
        assert query.collect() == [0, 2, 4]


def test_containers_that_stay_or_that_the_function_fills_get_no_warning():
    parameters, memo = {"gap": float("nan")}, {}
    for rate in (1, 2):
        parameters["rate"] = rate
        assert dryas.range(3).sum(lambda x: x * parameters["rate"]) == 3 * rate
    squares = dryas.range(3).map(lambda x: memo.setdefault(x, x * x))
    with dryas.engine("serial"):
        assert squares.collect() == squares.collect() == [0, 1, 4]


def two_passes(records):
    total = sum(records)
    return [each / total for each in records]


def epochs(records):
    return [sum(records) for _ in range(3)]


@pytest.mark.parametrize("function", [two_passes, epochs])
@pytest.mark.parametrize("operator", [dryas.Query.map_partitions, dryas.Query.map_whole])
def test_a_second_pass_over_a_partition_is_named(function, operator):
    with pytest.warns(dryas.DryasWarning, match=rf"{function.__name__}.*second time.*list\("):
        operator(dryas.range(1, 9, partitions=2), function).collect()


def test_one_pass_in_pieces_and_an_empty_partition_get_no_warning():
    def in_pieces(records):
        yield next(records)
        while piece := list(islice(records, 2)):
            yield sum(piece)

    assert dryas.range(4, partitions=1).map_partitions(in_pieces).collect() == [0, 3, 3]
    assert dryas.from_partitions([[]]).map_partitions(two_passes).collect() == []


def test_a_stage_that_moves_to_the_pool_sees_one_world(write):
    write("SCALE = 1\n", "config.py")
    script = """
import collections, decimal, os, time
import numpy as np
import config, dryas

config.SCALE, decimal.getcontext().prec, driver = 2, 3, os.getpid()
np.seterr(over="ignore")

def seen(x):
    time.sleep(0.01)
    return config.SCALE, str(decimal.Decimal(1) / 3), np.geterr()["over"], os.getpid() == driver

with dryas.engine("local", workers=2):
    for record in dryas.range(10_000, partitions=1000).map(seen):
        print(*record)
        if not record[-1]:
            break
"""
    lines = output_of(sys.executable, "-W", "error", write(script, "job.py")).splitlines()
    assert set(lines) == {"2 0.333 ignore True", "2 0.333 ignore False"}


def test_a_package_of_ones_own_with_a_compiled_part_is_no_library(write):
    write(
        "from . import fast\nSCALE = 1\ndef f(x): return fast.twice(x) * SCALE\n", "own/__init__.py"
    )
    write("def only_in_the_driver(): pass\n", "own/unused.py")
    source = write("def twice(x): return 2 * x\n", "own/fast.py")
    py_compile.compile(source, source.with_suffix(".pyc"))
    source.unlink()
    script = """
import dryas, own, own.unused
own.SCALE = 3
with dryas.engine("local", workers=1, isolate=True):
    print(dryas.range(2).map(own.f).collect())
"""
    assert output_of(sys.executable, "-W", "error", write(script, "job.py")) == "[0, 6]\n"


def test_the_libraries_of_science_raise_no_false_alarm():
    import matplotlib.figure
    import pandas as pd
    import scipy.stats
    import sklearn.linear_model

    model = sklearn.linear_model.Ridge().fit([[0], [1]], [0, 1])
    repr(pd.DataFrame({"a": [0.5]}).groupby("a").size())
    pd.eval("1 + 1"), pd.DataFrame({"a": [1]}).query("a > 0")  # then pandas notes where it lies

    def uses_them(x):
        matplotlib.figure.Figure()
        return pd.Series([model.predict([[x]])[0], scipy.stats.norm.cdf(x)]).sum()

    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        with dryas.engine("local", workers=1, isolate=True):
            assert dryas.range(2).map(uses_them).collect() == [uses_them(0), uses_them(1)]
    assert not [each.message for each in said if each.category is dryas.DryasWarning]


def test_an_upload_in_the_driver_raises_no_false_alarm(write):
    source = f"""
        import dryas, fsspec, warnings
        warnings.simplefilter("error", dryas.DryasWarning)
        fsspec.filesystem("memory").put({str(write("ab"))!r}, "/copy")
        with dryas.engine(isolate=True):
            print(dryas.range(1).map(lambda _: fsspec.filesystem("file").sep).first())
    """
    assert python(source) == "/\n"
