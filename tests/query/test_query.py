import numpy as np
import pyarrow as pa
import pytest

import dryas
from tests.programs import BIN, ROOT, output_of, python


def sizes(query):
    return [len(part) for part in query.partitions()]


def test_partitions_follow_the_data_and_not_the_workers():
    for workers in (1, 3):
        with dryas.engine(workers=workers):
            assert sizes(dryas.from_iterable("abc")) == [1, 1, 1]
            assert sizes(dryas.from_numpy(np.ones((1000, 2)))) == sizes(dryas.range(1000))
    assert sizes(dryas.from_partitions([[1, 2], [], [3]])) == [2, 0, 1]
    assert sizes(dryas.from_partitions([[1, 2, 3], [4]], partitions=4)) == [1, 1, 1, 1]


@pytest.mark.parametrize("arguments", [(0,), (5,), (2, 900), (10, -10, -3), (2**70, 2**70 + 2)])
def test_range_is_pythons(arguments):
    assert dryas.range(*arguments).collect() == list(range(*arguments))


def test_a_list_is_read_when_the_query_is_built():
    items = [1, 2]
    query = dryas.from_iterable(items)
    items.append(3)
    assert query.collect() == [1, 2]


def test_an_array_is_not_copied_and_stays_writable():
    array = np.ones((4, 2))
    shared = dryas.from_numpy(array).map_batches(
        lambda a: [np.shares_memory(a, array)], releases_gil=True
    )
    assert all(shared)
    assert array.flags.writeable


@pytest.mark.parametrize(
    ("records", "kind"),
    [
        ([1, 2], np.ndarray),
        ([(1, 2.5)], np.ndarray),
        (["a"], pa.Array),
        ([{"a": 1}], pa.RecordBatch),
    ],
)
def test_python_records_become_a_batch(records, kind):
    query = dryas.from_partitions([records, []])
    assert query.map_batches(lambda batch: [isinstance(batch, kind)]).collect() == [True]


def test_batches_that_make_no_sense_are_refused():
    with pytest.raises(TypeError, match="map_partitions"):
        dryas.from_iterable([(1, "a")]).map_batches(len).collect()
    with pytest.raises(TypeError, match=r"return \[value\]"):
        dryas.range(3).map_batches(np.sum).collect()


def test_an_empty_query():
    empty = dryas.from_iterable([])
    assert (empty.collect(), empty.count(), empty.sum(), empty.to_numpy().size) == ([], 0, 0, 0)
    assert (empty.all(bool), empty.any(bool), empty.group_by(id).collect()) == (True, False, [])
    assert dryas.from_numpy(np.ones((0, 3))).to_numpy().shape == (0, 3)
    for method in empty.min, empty.max, empty.mean, empty.first, lambda: empty.reduce(max):
        with pytest.raises(ValueError, match="of no records"):
            method()


def test_iteration_computes_little_ahead_of_its_reader():
    calls = []
    with dryas.engine(workers=2):
        query = dryas.range(100).map_partitions(lambda xs: [calls.append(1)], releases_gil=True)
        next(iter(query))
    assert len(calls) <= 5


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: dryas.range(5, partitions=0),
        lambda: dryas.range(5).hash_partition(abs, 10**9),
        lambda: dryas.range(5).take(-1),
        lambda: dryas.iterate(abs, 0),
        lambda: dryas.engine("spark").__enter__(),
        lambda: dryas.engine(workers=0).__enter__(),
        lambda: dryas.engine(memory="lots").__enter__(),
        lambda: dryas.engine(address="x").__enter__(),
    ],
)
def test_bad_arguments_are_refused(mistake):
    with pytest.raises(dryas.InputError):
        mistake()


def test_the_environment_chooses_the_engine():
    source = """
        from dryas.sessions.choice import current_session
        engine = current_session().engine
        print(type(engine).__name__, engine.workers)
    """
    assert python(source, DRYAS_ENGINE="serial") == "SerialEngine 1\n"
    assert python(source, DRYAS_WORKERS="5") == "LocalEngine 5\n"


def test_a_small_query_loads_nothing_heavy():
    source = """
        import sys, dryas
        assert dryas.range(9).map(lambda x: x / 2).sum() == 18
        print({"numba", "pyarrow", "rich", "ray", "dask", "mpi4py"} & set(sys.modules))
    """
    assert python(source) == "set()\n"


def test_the_store_loads_on_first_use():
    source = """
        import sys, dryas
        assert dryas.range(9).range_partition(abs, 2).sum() == 36
        print("dryas.store" in sys.modules, dryas.Store.__name__, "dryas.store" in sys.modules)
    """
    assert python(source) == "False Store True\n"


def test_types_flow_through_a_chain(write):
    program = write(
        """
from typing import assert_type
import dryas
from dryas import Group, Query

words = dryas.read_text("a").flat_map(lambda line: line.split())
assert_type(words, Query[str])
groups = words.filter(lambda word: word).group_by(lambda word: len(word))
assert_type(groups, Query[Group[int, str]])
assert_type(groups.map(lambda g: (g.key, g.first())).cache().take(1), list[tuple[int, str]])
assert_type(words.max(lambda word: len(word) / 2), float)
assert_type(dryas.iterate(lambda x: x / 2, 1.0, max_rounds=1).state, float)
assert_type(dryas.apps.kmeans("a", 2).inertia, float)
""",
        "typed.py",
    )
    assert "Success" in output_of(BIN / "mypy", program, cwd=ROOT)
