import sys
import threading
import time
import traceback

import numpy as np
import pytest

import dryas


def test_a_failure_is_the_users_own_with_its_line_and_record():
    with pytest.raises(ZeroDivisionError) as caught:
        dryas.from_iterable([1, 0]).map(lambda x: 1 / x).collect()
    last = traceback.extract_tb(caught.value.__traceback__)[-1]
    assert (last.filename, last.name) == (__file__, "<lambda>")
    assert "1 / x" in last.line
    assert caught.value.__notes__ == [
        f"dryas: in map(<lambda> at test_failures.py:{last.lineno}), partition 1, on record 0"
    ]
    assert caught.value.__context__ is None


def test_the_first_failure_in_input_order_is_raised():
    def fail(x):
        time.sleep(0.3 if x == 2 else 0)
        if x >= 2:
            raise KeyError(x)
        return x

    for query in dryas.range(12).map(fail), dryas.range(12).cache().map(fail).group_by(abs):
        with pytest.raises(KeyError) as caught:
            query.count()
        assert caught.value.args == (2,)


def test_of_fused_operators_the_one_with_the_earlier_record_fails():
    query = dryas.range(9, partitions=1).map(lambda x: x // (x - 7) * 0 + x).map(lambda x: "ab"[x])
    with pytest.raises(IndexError):
        query.collect()


@pytest.mark.parametrize("partitions", [1, 3, 10])
def test_failures_beyond_an_early_stop_are_dropped(partitions):
    query = dryas.range(10, partitions=partitions).map(lambda x: 60 // (4 - x))
    assert query.take(4) == [15, 20, 30, 60]
    assert query.any(lambda x: x == 60)
    seen = []
    with pytest.raises(ZeroDivisionError):
        seen.extend(query)
    assert seen == [15, 20, 30, 60]


class AwkwardError(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")
        self.lock = threading.Lock()


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: next(iter(())), StopIteration),
        (lambda x: sys.exit(3), SystemExit),
        (lambda x: open("/no/such/file"), FileNotFoundError),  # noqa: SIM115
        (lambda x: (_ for _ in ()).throw(AwkwardError(1, 2)), AwkwardError),
    ],
)
def test_unusual_exceptions_keep_their_type(function, expected):
    query = dryas.range(4).filter(lambda x: x == 3).map(function)
    with pytest.raises(expected):
        query.collect()


def test_a_later_operator_cannot_swallow_a_failure():
    def forgiving(records):
        try:
            return list(records)
        except Exception:
            return []

    with pytest.raises(ZeroDivisionError):
        dryas.range(3).map(lambda x: 1 / x).map_partitions(forgiving).collect()


def test_a_captured_lock_is_named(engine):
    guard = threading.Lock()
    query = dryas.range(4).map(lambda x: guard and x)
    if engine.capabilities.other_processes:
        with pytest.raises(dryas.CaptureError, match="'guard'"):
            query.collect()
    else:
        assert query.collect() == [0, 1, 2, 3]


def test_a_bare_array_from_map_partitions_points_to_map_batches():
    with pytest.raises(TypeError, match="map_batches"):
        dryas.range(4).map_partitions(lambda xs: np.array(list(xs))).collect()


def test_bad_input_names_its_file_and_line(write):
    path = write(b"fine\n" * 99 + b"caf\xe9\n", "notes.txt")
    with pytest.raises(dryas.InputError, match=r"notes\.txt, line 100: .*UTF-8"):
        dryas.read_text(path).count()


def test_the_engine_works_on_after_a_failed_cache():
    broken = dryas.range(6).map(lambda x: 1 // (x - 4)).cache()
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            broken.count()
    assert dryas.range(6).map(abs).sum() == 15
