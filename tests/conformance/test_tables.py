import math
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dryas


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    return pa.table(
        {
            "key": [f"k{key}" for key in rng.integers(300, size=6000)],
            "price": rng.uniform(1, 100, 6000),
            "rebate": pa.array(rng.uniform(0, 1, 6000), mask=rng.random(6000) < 0.1),
        }
    )


def revenue(row):
    return row.price * (1 - (row.rebate or 0))


def test_a_compiled_grouping_has_the_plain_loops_bits_in_the_serial_order(table, tmp_path):
    pq.write_table(table, tmp_path / "sales.parquet", row_group_size=1000)
    query = (
        dryas.read_parquet(tmp_path / "sales.parquet")
        .filter(lambda r: r.price > 10)
        .group_by(lambda r: r.key)
        .map(lambda g: (g.key, g.sum(revenue) / g.count()))
    )
    groups = defaultdict(list)
    for row in dryas.from_arrow(table):
        if row.price > 10:
            groups[row.key].append(revenue(row))
    results = query.collect()
    assert "python" not in query.explain()
    assert dict(results) == {key: math.fsum(each) / len(each) for key, each in groups.items()}
    with dryas.engine("serial"):
        assert query.collect() == results


def test_a_kept_failure_travels_to_the_group_that_asks(table):
    groups = dryas.from_arrow(table, partitions=3).group_by(lambda r: r.key)
    with pytest.raises(TypeError, match="NoneType"):
        groups.map(lambda g: g.sum(lambda r: r.price * r.rebate)).collect()


def test_columns_survive_a_cache_and_an_exchange(table):
    pairs = (
        dryas.from_arrow(table, partitions=4).map(lambda r: (r.key.split("1"), r.rebate)).cache()
    )
    moved = pairs.hash_partition(lambda pair: pair[0][0], 3)
    expected = [(row["key"].split("1"), row["rebate"]) for row in table.to_pylist()]
    assert pairs.collect() == expected
    assert sorted(map(repr, moved)) == sorted(map(repr, expected))


def test_tables_are_written_and_counted(table, tmp_path):
    rows = dryas.from_arrow(table, partitions=5).filter(lambda r: r.price > 0)
    rows.write_csv(tmp_path / "a.csv")
    rows.write_parquet(tmp_path / "parts")
    assert dryas.read_csv(tmp_path / "a.csv").to_arrow() == table
    assert pq.read_table(tmp_path / "parts") == table
    counts, _ = rows.map(lambda r: r.price).histogram(9)
    assert counts.tolist() == np.histogram(table["price"], 9)[0].tolist()
