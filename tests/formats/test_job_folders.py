import uuid

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dryas

pq.write_table(pa.table({"x": [1]}), sink := pa.BufferOutputStream())
PARQUET = sink.getvalue().to_pybytes()


@pytest.fixture(params=["", "memory://", "s3://"])
def folder_of(request, tmp_path):
    root = f"{request.param}{tmp_path}"
    if request.param == "s3://":
        request.getfixturevalue("s3_account")
        fsspec.filesystem("s3").mkdir(root := f"s3://{uuid.uuid4().hex}")

    def fill(files):
        for name, content in files.items():
            with fsspec.open(f"{root}/{name}", "wb") as file:
                file.write(content)
        return root

    with dryas.engine("serial"):
        yield fill


def test_wildcards_pass_over_bookkeeping_unless_they_spell_it_out(folder_of):
    kept = ["_day=1/c.txt", "_mine.txt", "a.txt", "sub/b.txt"]
    others = "_SUCCESS _metadata _common_metadata .a.txt.crc _temporary/0/d.txt _committed_42"
    others += " sub_$folder$ e.txt._COPYING_ __MACOSX/f.txt sub/_SUCCESS"
    root = folder_of({f"t/{name}": name.encode() for name in kept + others.split()})
    for pattern, expected in {
        "t": ["_day=1/c.txt", "a.txt", "sub/b.txt"],
        "t/*": kept,
        "t/**": kept,
        "t/**/*.txt": kept,
        "t/*/_SUCCESS": ["sub/_SUCCESS"],
        "t/_S*": ["_SUCCESS"],
        "t/*SUCCESS": ["_SUCCESS"],
        "t/.a*.crc": [".a.txt.crc"],
        "t/_temporary/*": ["_temporary/0/d.txt"],
        "t/_metadata": ["_metadata"],
    }.items():
        assert sorted(dryas.read_text(f"{root}/{pattern}")) == expected, pattern


@pytest.mark.parametrize(
    ("mark", "name"),
    [
        (f"_delta_log/{0:020}.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
        ("metadata/00001-9c12d441.metadata.json", "Iceberg"),
    ],
)
def test_a_table_with_a_log_is_refused_by_name(folder_of, mark, name):
    root = folder_of({f"lake/t/{mark}": b"{}", "lake/t/data/day=1/a.parquet": PARQUET})
    for path in "lake", "lake/t", "lake/t/data/day=1", "lake/*", "lake/**/*.parquet":
        with pytest.raises(dryas.InputError, match=f"lake/t is an? {name} table"):
            dryas.read_parquet(f"{root}/{path}")
    assert dryas.read_parquet([f"{root}/lake/t/data/day=1/a.parquet"]).collect() == [(1,)]
    assert dryas.read_files(f"{root}/lake/t/data").first().data == PARQUET
    assert dryas.read_json(f"{root}/lake/t/{mark.partition('/')[0]}/*").collect() == [{}]


def test_a_folder_named_metadata_makes_no_table(folder_of):
    root = folder_of({"metadata/run.metadata.json": b"{}", "data/a.parquet": PARQUET})
    assert dryas.read_parquet(f"{root}/data").collect() == [(1,)]
