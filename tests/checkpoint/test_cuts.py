"""Saved partitions are never mixed with partitions that were cut in other places."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dryas
from dryas.checkpoint.identity import saving_of
from dryas.checkpoint.parts import Saving, checkpointed
from dryas.store import documents
from tests.checkpoint.test_stored_checkpoints import computed
from tests.stored import whole_fastq, wide_tables
from tests.stored.checkpoints import seen

pytestmark = pytest.mark.filterwarnings("ignore:.*another Python or dryas")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with dryas.engine("serial"):
        yield


def pairs(is_cached=False):
    numbers = dryas.range(200, partitions=4)
    joined = numbers.join(numbers.map(lambda n: 199 - n), abs)
    return (joined.cache() if is_cached else joined).map(seen).cache(checkpoint="saved")


@pytest.mark.parametrize("is_cached", [False, True])
def test_another_way_to_join_starts_afresh_though_the_partitions_are_as_many(
    is_cached, monkeypatch
):
    expected = [(n, n) for n in range(200)]
    assert (pairs(is_cached).collect(), computed()) == (expected, 200)
    os.remove("saved/part-00001")
    assert (pairs(is_cached).collect(), computed()) == (expected, 50)
    os.remove("saved/part-00001")
    monkeypatch.setattr("dryas.plan.physical.join.SMALL_BYTES", 1000)
    with pytest.warns(dryas.DryasWarning, match="cut in other places"):
        assert (sorted(pairs(is_cached)), computed()) == (expected, 200)
    assert (sorted(pairs(is_cached)), computed()) == (expected, 0)


def test_a_checkpoint_continues_whether_the_one_behind_it_is_computed_or_restored():
    def outer():
        return pairs().map(sum).map(seen).cache(checkpoint="outer")

    outer().count()
    computed()
    os.remove("outer/part-00002")
    assert (outer().collect(), computed()) == (list(range(0, 400, 2)), 50)


def test_the_first_releases_checkpoint_continues_behind_a_cache_that_this_one_has_filled():
    shutil.copytree(Path(wide_tables.__file__).with_name("wide-tables-1") / "joined", "joined")
    cached = wide_tables.joined().cache()
    cached.count()
    results = cached.map(seen).cache(checkpoint="joined").collect()
    assert sorted(results) == list(range(1, wide_tables.ROWS, 4000))
    assert 0 < computed() < 15


def test_a_checkpoint_without_cuts_starts_afresh_behind_a_newer_one():
    def outer():
        return pairs().map(sum).cache(checkpoint="outer")

    outer().count()
    layout = json.loads(Path("outer/layout.json").read_text())
    as_first_released = {name: layout[name] for name in ("partitions", "partitioning")}
    Path("outer/layout.json").write_bytes(documents.encode("layout", as_first_released))
    os.remove("outer/part-00002")
    with pytest.warns(dryas.DryasWarning, match="cut in other places"):
        assert outer().collect() == list(range(0, 400, 2))


@pytest.mark.parametrize("reader", ["read_npy", "read_parquet"])
@pytest.mark.parametrize("then", ["map", "distinct"])
def test_the_first_releases_checkpoint_of_large_input_keeps_its_partitions(
    reader, then, monkeypatch
):
    np.save("read_npy.npy", np.arange(600))
    pq.write_table(pa.table({"n": range(600)}), "read_parquet.parquet", 1)
    monkeypatch.setattr("dryas.formats.parquet.USUAL_PARTITIONS", 6)

    def query():
        numbers = getattr(dryas, reader)(f"{reader}.*").map(lambda r: int(getattr(r, "n", r)))
        return (numbers if then == "map" else numbers.distinct()).map(seen)

    def as_large_input():
        monkeypatch.setattr("dryas.formats.files._LARGEST_PIECE", 100)
        monkeypatch.setattr("dryas.query.partition_counts._MOST_BYTES", 10)
        monkeypatch.setattr("dryas.plan.physical.statistics.LARGEST_PARTITION", 100)

    expected = query().cache(checkpoint="saved").collect()
    layout = json.loads(Path("saved/layout.json").read_text())
    as_first_released = {name: layout[name] for name in ("partitions", "partitioning")}
    Path("saved/layout.json").write_bytes(documents.encode("layout", as_first_released))
    os.remove("saved/part-00001")
    computed()
    checkpoint = saving_of(query()._node, "saved", None).checkpoint  # as its identity is accepted
    as_large_input()
    assert len(list(query().partitions())) > layout["partitions"]
    computed()
    resumed = dryas.Query(checkpointed(query()._node, Saving(checkpoint, lambda: None)))
    assert resumed.collect() == expected
    assert 0 < computed() < 300


@pytest.mark.parametrize("partitions", [None, 4])
def test_the_first_releases_checkpoint_of_fastq_keeps_the_file_whole(partitions):
    shutil.copytree(Path(whole_fastq.__file__).with_name("whole-fastq-1"), ".", dirs_exist_ok=True)
    assert whole_fastq.saved_ids(partitions) == whole_fastq.IDS
