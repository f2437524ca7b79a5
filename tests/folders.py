"""Partitions that differ in their columns and types, and the parts that plain libraries make."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = [[{"a": 1, "b": "x"}], [], [{"a": 2.5, "b": "y,\n"}], [{"b": "z"}, {"c": [1], "a": 3}]]
NUMBERS = [[(1, 2)], [], [(0.5, 3)], [(True, False)]]
_SCHEMA = pa.schema({"a": pa.float64(), "b": pa.string(), "c": pa.list_(pa.int64())})


def _written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def parquet_of(table):
    return _written(lambda file: pq.write_table(table, file))


def npy_of(array):
    return _written(lambda file: np.save(file, array))


# By writer: the partitions, and the bytes of each part.
CASES = {
    "text": (NUMBERS, [b"(1, 2)\n", b"", b"(0.5, 3)\n", b"(True, False)\n"]),
    "jsonl": (NUMBERS, [b"[1, 2]\n", b"", b"[0.5, 3]\n", b"[true, false]\n"]),
    "csv": (ROWS, [b"a,b,c\n" + e for e in (b"1,x,\n", b"", b'2.5,"y,\n",\n', b",z,\n3,,[1]\n")]),
    "parquet": (ROWS, [parquet_of(pa.Table.from_pylist(each, _SCHEMA)) for each in ROWS]),
    "npy": (NUMBERS, [npy_of(np.array(each, float).reshape(-1, 2)) for each in NUMBERS]),
}


def parts_in(folder):
    return [part.read_bytes() for part in sorted(folder.iterdir())]
