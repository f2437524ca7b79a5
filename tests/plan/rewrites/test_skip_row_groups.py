import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dryas
from dryas.plan.graph import nodes_of
from dryas.plan.nodes import Concat, Scan
from dryas.plan.rewrites.skip_row_groups import skip_row_groups
from tests.plan.rewrites.plans import by_k, filtered


@pytest.fixture
def rows(tmp_path):
    pq.write_table(pa.table({"k": range(40)}), tmp_path / "rows.parquet", row_group_size=10)
    return dryas.read_parquet(tmp_path / "rows.parquet")


def groups_read(plan):
    scans = (each for each in nodes_of(skip_row_groups(plan)) if isinstance(each, Scan))
    return [[group.number for part in each.parts for group in part] for each in scans]


def test_each_filter_in_a_row_rules_groups_out(rows):
    plan = filtered(filtered(rows._node, lambda r: r.k >= 10), lambda r: r.k < 25)
    assert groups_read(plan) == [[1, 2]]


def test_each_reader_of_a_scan_skips_for_itself(rows):
    assert groups_read(Concat((filtered(rows._node, lambda r: r.k < 5), rows._node))) == [
        [0],
        [0, 1, 2, 3],
    ]


def test_a_filter_that_only_one_reader_has_skips_nothing_for_the_other(rows):
    shared = filtered(rows._node, lambda r: r.k >= 10)
    assert groups_read(Concat((filtered(shared, lambda r: r.k < 15), shared))) == [[1, 2, 3]]


def test_a_filter_after_a_join_skips_groups_before_it(rows):
    def late(pair):
        _, right = pair
        return right.k > 35

    late_pairs = rows.join(rows, by_k).filter(late)
    query = late_pairs.group_by(len).map(lambda g: g.sum(lambda p: p[0].k))
    assert "1 of 4 row groups" in query.explain()
    assert query.collect() == [36 + 37 + 38 + 39]
