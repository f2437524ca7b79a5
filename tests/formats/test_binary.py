import gzip

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dryas


@pytest.mark.parametrize("partitions", [None, 1, 4, 50])
def test_npy_files_read_as_one_array(tmp_path, write, partitions):
    rows = np.arange(60, dtype=">i4").reshape(20, 3)
    np.save(tmp_path / "a.npy", rows[:7])
    np.save(tmp_path / "b.npy", rows[:0])
    np.save(tmp_path / "c.npy", np.asfortranarray(rows[7:13]))
    np.save(tmp_path / "_d.npy", rows[13:])
    write(gzip.compress((tmp_path / "_d.npy").read_bytes()), "d.npy.gz")
    np.testing.assert_array_equal(dryas.read_npy(tmp_path, partitions=partitions).to_numpy(), rows)


def test_damaged_npy_files_are_refused(tmp_path, write):
    np.save(tmp_path / "whole.npy", np.ones(100))
    np.save(tmp_path / "objects.npy", np.array([None]))
    cut = write((tmp_path / "whole.npy").read_bytes()[:-1], "cut.npy")
    cases = {
        cut: "cut short",
        write("1,2", "x.npy"): "not a .npy",
        tmp_path / "objects.npy": "plain",
    }
    for path, message in cases.items():
        with pytest.raises(dryas.InputError, match=message):
            dryas.read_npy(path)


def test_parquet_splits_by_row_group(tmp_path):
    table = pa.table({"n": range(10), "word": ["a", None] * 5})
    pq.write_table(table, tmp_path / "1.parquet", row_group_size=4)
    pq.write_table(table.select(["word", "n"]), tmp_path / "2.parquet")
    query = dryas.read_parquet(tmp_path)
    assert [len(part) for part in query.partitions()] == [4, 4, 2, 10]
    assert [row._asdict() for row in query] == table.to_pylist() * 2


def test_what_is_not_parquet_is_named(write):
    with pytest.raises(dryas.InputError, match=r"input\.csv cannot be read as Parquet"):
        dryas.read_parquet(write("a,b\n1,2\n"))


@pytest.mark.parametrize("seed", range(30))
def test_a_written_array_comes_back(tmp_path, seed):
    rng = np.random.default_rng(seed)
    kinds = ["i1", "u8", ">i4", "f2", "f4", "f8", "c16", "M8[ns]", "m8[D]", "i2,f8"]
    dtype = np.dtype(kinds[seed % len(kinds)])
    shape = rng.choice([1, 2, 300]), *rng.integers(4, size=rng.integers(3))
    array = np.frombuffer(rng.bytes(dtype.itemsize * np.prod(shape)), dtype).reshape(shape)
    path = tmp_path / rng.choice(["folder", "a.npy"])
    with dryas.engine("serial"):
        dryas.from_numpy(array, partitions=3).write_npy(path)
        found = dryas.read_npy(path, partitions=rng.choice([1, 7])).to_numpy()
    assert (found.shape, found.dtype) == (array.shape, dtype.newbyteorder("="))
    assert found.astype(dtype).tobytes() == array.tobytes()
