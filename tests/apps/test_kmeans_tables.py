"""The input's rows with their clusters, rows that lack a value, and data frames."""

import csv
import gzip

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dryas
from dryas.apps import kmeans
from tests.programs import dryas_command

CLEAN = 'id,name,x,y\n007,NA,-1e-05,0.50\n008,"b, c",10,10.5\n009,,,3\n010,=1+1,-1e-05,2.5\n'
TABLE = """id,name,x,y,cluster,distance
007,NA,-1e-05,0.50,0,1.0
008,"b, c",10,10.5,1,0.0
009,,,3,,
010,'=1+1,-1e-05,2.5,0,1.0
"""


def cluster(source, **options):
    return kmeans(source, 2, init="first", drop_missing=True, **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffMy sites\r\n\r\n" + CLEAN.replace("\n", "\r\n,,,\r\n"),
        CLEAN.replace(",", ";").replace("; ", ", ").replace(".", ","),
        CLEAN.replace("-1e-05,", "-1e-05 ,"),
        CLEAN.replace("009", "# a remark\n009"),
    ],
)
def test_the_table_has_each_row_as_it_was_typed(write, tmp_path, text):
    result = cluster(write(text), table=tmp_path / "t.csv", labels=tmp_path / "l.txt")
    assert (tmp_path / "t.csv").read_text() == TABLE
    assert (tmp_path / "l.txt").read_text().split() == ["0", "1", "-1", "0"]
    assert (result.dropped, result.sizes.tolist()) == (1, [2, 1])


def test_the_table_in_other_formats(write, tmp_path):
    cluster(write(CLEAN), table=tmp_path / "t.tsv.gz")
    with gzip.open(tmp_path / "t.tsv.gz", "rt") as file:
        assert list(csv.reader(file, delimiter="\t")) == list(csv.reader(TABLE.splitlines()))
    cluster(write(CLEAN), table=tmp_path / "t.parquet")
    assert pq.read_table(tmp_path / "t.parquet").to_pylist()[2:] == [
        {"id": "009", "name": "", "x": None, "y": 3.0, "cluster": None, "distance": None},
        {"id": "010", "name": "=1+1", "x": -1e-05, "y": 2.5, "cluster": 0, "distance": 1.0},
    ]


def test_parquet_has_numbers_where_a_whole_column_of_text_has(write, tmp_path):
    text = "x,n,f,late,long\n" + "1,2,3,4,5\n" * 600_000 + "2,NA,3.5,four,12345678901234567\n"
    cluster(write(text), columns="x", table=tmp_path / "t.parquet")
    table = pq.read_table(tmp_path / "t.parquet").drop(["cluster", "distance"])
    last = table[-1:].to_pylist()[0].values()
    assert list(map(repr, last)) == ["2", "None", "3.5", "'four'", "'12345678901234567'"]


def test_every_kind_of_input_gives_a_table(tmp_path, write):
    frame = pd.DataFrame({"x": [0, 10, np.nan, 0], "y": [0.0, 10, 3, 2]})
    named = frame.assign(name=list("abcd"))
    named.to_parquet(tmp_path / "p.parquet", row_group_size=3)
    np.save(tmp_path / "p.npy", frame)
    parts = [
        write("x,y\n0,0\n", "1.csv"),
        write("y,x\n10,10\n3,?\n", "2.csv"),
        write("0 2\n", "3.txt"),
    ]
    with_names = [named, named.set_index("name"), pl.from_pandas(named), tmp_path / "p.parquet"]
    with_names.append(dryas.read_parquet(tmp_path / "p.parquet"))
    values = frame.to_numpy()
    others = [values, values.astype(">f8"), values.tolist(), dryas.from_numpy(values), parts]
    others += [np.ma.masked_equal(np.nan_to_num(values, nan=7), 7), tmp_path / "p.npy"]
    others += [frame.to_records(index=False), list(frame.itertuples(index=False))]
    for position, source in enumerate(with_names + others):
        cluster(source, table=tmp_path / "t.csv")
        table = pd.read_csv(tmp_path / "t.csv", na_values="?")
        if position < len(with_names):
            assert table.pop("name").tolist() == list("abcd")
        np.testing.assert_array_equal(table, frame.assign(a=[0, 1, np.nan, 0], b=[1, 0, np.nan, 1]))


def test_a_missing_embedding_or_weight_drops_its_row(tmp_path):
    vectors = pa.array([None, [0, 1], [9, 0], [0, 3], [5, 5]], pa.list_(pa.float32()))
    pq.write_table(pa.table({"v": vectors, "w": [1, 1, 1, 3.0, None]}), tmp_path / "p.parquet")
    result = cluster(tmp_path / "p.parquet", weights="w", table=tmp_path / "t.parquet")
    assert (result.centers.tolist(), result.centers.dtype) == ([[0, 2.5], [9, 0]], np.float32)
    table = pq.read_table(tmp_path / "t.parquet").to_pydict()
    assert (table["v"], table["cluster"]) == (vectors.to_pylist(), [None, 0, 1, 0, None])


def test_the_inputs_own_columns_keep_their_names(write, tmp_path):
    with pytest.warns(dryas.DryasWarning, match="'distance' already.*'distance_2'"):
        cluster(write("distance\n1\n5\n"), table=tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "distance,cluster,distance_2\n1,0,0.0\n5,1,0.0\n"


def test_airports_with_gaps(data, tmp_path):
    path, flags = (
        data / "tables/openflights/airports.dat.gz",
        "-k 6 --columns 7,8,9,10 --standardize",
    )
    assert "--drop-missing" in dryas_command("kmeans", path, *flags.split()).stderr
    done = dryas_command(
        "kmeans", path, *flags.split(), "--drop-missing", "--table", tmp_path / "t.csv"
    )
    given = pd.read_csv(path, header=None, na_values="\\N", keep_default_na=False)
    table, points = pd.read_csv(tmp_path / "t.csv"), given[[6, 7, 8, 9]].dropna()
    assert f"dropped {len(given) - len(points)} rows" in done.stderr
    assert table.column2.tolist() == given[1].tolist()
    alone = kmeans(points, 6, standardize=True)
    assert table.cluster.dropna().to_dict() == dict(zip(points.index, alone.labels, strict=True))
    offsets = (points - alone.centers[alone.labels]) / points.std(ddof=0)
    np.testing.assert_allclose(table.distance.dropna(), np.linalg.norm(offsets, axis=1))


@pytest.mark.filterwarnings("ignore:columns of True", "error:.*'day':dryas.DryasWarning")
def test_a_data_frame_is_treated_as_its_csv(tmp_path):
    frame = pd.DataFrame(
        {
            "id": [5, 3, 8, 1, 2],
            "name": ["a", None, "c", 4, "e"],
            "day": pd.date_range("2024-01-01", periods=5),
            "flag": [True, False, True, True, False],
            "kind": pd.Categorical(list("uvuvu")),
            "level": pd.Categorical([1, 2, 3, 1, 2]),
            "count": pd.array([1, 2, None, 4, 9], "Int64"),
            "typed": ["1.5", " 2", "3", "NA", "7"],
            "mixed": [1.0, "2", 3, 4, 5],
        }
    )
    frame.to_csv(tmp_path / "f.csv", index=False)
    ours, theirs = cluster(frame), cluster(tmp_path / "f.csv")
    assert ours.columns == theirs.columns == ("level", "count", "typed", "mixed")
    assert ours.centers.tolist() == theirs.centers.tolist()
    assert ours.labels.tolist() == theirs.labels.tolist()
    with pytest.warns(dryas.DryasWarning, match="True and False are left out.*: flag"):
        cluster(frame)
    assert cluster(frame, columns="flag").centers.tolist() == [[1], [0]]
    with pytest.raises(dryas.InputError, match=r"'typed' has a value that is not a number.*'x'"):
        cluster(frame.replace("7", "x"))
