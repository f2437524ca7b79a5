"""Statistics of values that Python's own types do not quite hold."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dryas


def test_a_deviation_is_rounded_to_microseconds_only_at_the_end():
    durations = [pd.Timedelta(999), pd.Timedelta(1001)]  # 0 and 1 µs, if each were cut first
    assert dryas.from_iterable(durations).std() == dt.timedelta()
    assert dryas.from_iterable([pd.Timedelta(1), pd.Timedelta(901)]).std().microseconds == 1


@pytest.mark.parametrize("partitions", [1, 2, 3])
def test_not_a_time_is_greatest_however_the_records_are_split(partitions):
    times = [np.timedelta64(each, "s") for each in (1, "NaT", 3, 2, 4)]
    groups = dryas.from_iterable(times, partitions=partitions).group_by(lambda _: 0)
    (top,) = groups.map(lambda g: g.top(2, lambda time: time)).collect()
    assert list(map(str, top)) == ["NaT", "4 seconds"]


def test_a_few_rows_of_a_large_dictionary_fit_in_memory():
    size, keys = 100_000, 20_000
    names = pa.array([f"{'z' * 20}{n // 2}" for n in range(size)]).dictionary_encode()
    table = pa.table({"k": np.arange(size) % keys, "n": np.arange(size), "name": names})
    with dryas.engine("serial", memory="8MB"):
        groups = dryas.from_arrow(table, partitions=7).group_by(lambda row: row.k)
        tops = groups.map(lambda g: g.top(1, lambda row: row.n)).collect()
    assert sorted(top[0].n for top in tops) == list(range(size - keys, size))
