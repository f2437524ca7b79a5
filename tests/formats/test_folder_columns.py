"""`folder_columns=` and `partition_by=`."""

import datetime as dt
import os
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest

import dryas
from tests.formats.test_uploads import Killed, interrupted

pytestmark = pytest.mark.filterwarnings(
    "error::dryas.DryasWarning", "ignore:.*parts of an unfinished or earlier write"
)

TEXTS = [
    "a/b",
    "..",
    "../../up",
    ".",
    "_x",
    "a=b",
    "50%",
    "%2F",
    "a b+c",
    "é字",
    "*?[#",
    "\\\n",
    "x" * 250,
]


class Sale(NamedTuple):
    Year: str
    day: dt.date
    x: float


@dataclass
class Year:
    year: int


@pytest.fixture(params=["csv", "parquet"])
def read(request, tmp_path):
    """Writes a file in each folder, of the folder's position as `x`, and reads them in order."""

    def write_and_read(*folders, more=None, **options):
        paths = [tmp_path / each / f"{x}.{request.param}" for x, each in enumerate(folders)]
        for x, path in enumerate(paths):
            path.parent.mkdir(parents=True, exist_ok=True)
            getattr(pl.DataFrame({"x": [x], **(more or {})}), f"write_{request.param}")(path)
        return getattr(dryas, f"read_{request.param}")(paths, **{"folder_columns": True, **options})

    return write_and_read


def back(path):
    return sorted(dryas.read_parquet(path, folder_columns=True).collect(), key=lambda row: row.n)


def keyed(keys):
    return dryas.from_iterable([{"k": key, "n": n} for n, key in enumerate(keys)])


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        ("1 -20 __HIVE_DEFAULT_PARTITION__ NULL", [1, -20, None, None]),
        ("007 1", ["007", "1"]),
        ("1 2.5", [1.0, 2.5]),
        ("1.1 1.10", ["1.1", "1.10"]),
        ("1 9223372036854775808", ["1", "9223372036854775808"]),
        ("nan inf 1e3", ["nan", "inf", "1e3"]),
        ("true False", [True, False]),
        ("2024-03-04", ["2024-03-04"]),
        ("a%2Fb%20%C3%A9 a+b 5%ab x=y NULL ", ["a/b é", "a+b", "5%ab", "x=y", "NULL", ""]),
    ],
)
def test_a_folder_adds_a_column_of_one_type(read, texts, values):
    rows = read(*(f"k={text}" for text in texts.split(" ")))
    assert (
        repr(rows.collect()) == f"[{', '.join(f'Row({x=}, {k=})' for x, k in enumerate(values))}]"
    )
    assert rows.map(lambda r: r.k).collect() == values
    assert rows.count() == len(values)


def test_a_schema_finds_and_types_those_columns(read):
    folders = "year=2023/day=2023-01-02", "year=2024/other/day=2024-03-04"
    sales = [Sale("2023", dt.date(2023, 1, 2), 0.0), Sale("2024", dt.date(2024, 3, 4), 1.0)]
    assert repr(read(*folders, schema=Sale).collect()) == repr(sales)
    assert read(*folders, schema=Sale).filter(lambda s: s.Year > "2023").sum(lambda s: s.x) == 1
    assert read(*folders, schema=Year).collect() == [Year(2023), Year(2024)]
    with pytest.raises(dryas.InputError, match="'soon' does not fit the int column 'year'"):
        read("year=soon", schema=Year)


def test_types_may_name_a_folders_column(write):
    for content, expected in ("x\n1\n", [(1, "7")]), ("k,x\n7,1\n", [("7", 1)]):
        path = write(content, "k=7/a.csv")
        assert dryas.read_csv(path, types={"k": str}, folder_columns=True).collect() == expected


def test_a_files_own_column_is_read_in_place_of_its_folders(read):
    assert read("k=05", more={"k": [5]}).collect() == [(0, 5)]
    with pytest.warns(dryas.DryasWarning, match="'k' that differs from its folder's"):
        assert read("k=6", more={"k": [5]}).filter(lambda r: r.k == 5).collect() == [(0, 5)]


@pytest.mark.parametrize(
    ("odd", "complaint"), [("a=2", "has no column 'b'"), ("a=2/b=1/b=2", "two values of 'b'")]
)
def test_a_column_that_some_path_does_not_settle_cannot_be_used(read, odd, complaint):
    rows = read("a=1/b=1", odd)
    assert rows.map(lambda r: (r.x, r.a)).collect() == [(0, 1), (1, 2)]
    with pytest.raises(dryas.InputError, match=complaint):
        rows.filter(lambda r: r.b == 7).count()


def test_a_filter_skips_the_files_that_it_rules_out(read):
    rows = read("k=1", "k=2", "k=3", "k=__HIVE_DEFAULT_PARTITION__")
    query = rows.filter(lambda r: r.k == 2 and r.x >= 0)
    assert query.collect() == [(1, 2)]
    assert "2 of 4" in query.explain()
    with pytest.raises(TypeError):
        rows.filter(lambda r: r.k > 5).count()


@pytest.mark.parametrize("use", [lambda q: q.first(), lambda q: q.sum(), lambda q: q.cache().sum()])
def test_the_error_for_a_folders_column_names_the_option(read, use):
    with pytest.raises(AttributeError, match=r"no column 'year'.* pass folder_columns=True"):
        use(read("year=1", folder_columns=False).map(lambda r: r.year))
    with pytest.raises(dryas.InputError, match="pass folder_columns=True"):
        read("year=1", folder_columns=False, schema=Year)


def test_the_working_folder_adds_no_column(write, monkeypatch):
    monkeypatch.chdir(write("x\n1\n", "seed=1/k=2/a.csv").parents[1])
    assert dryas.read_csv("k=2", folder_columns=True).collect() == [(1, 2)]


def test_a_checkpoint_tells_that_a_folder_was_renamed(write, tmp_path):
    def saved():
        rows = dryas.read_csv(tmp_path / "t", folder_columns=True)
        return rows.map(lambda r: r.k).cache(checkpoint=tmp_path / "saved").collect()

    folder = write("x\n1\n", "t/k=1/a.csv").parent
    assert saved() == saved() == [1]
    folder.rename(folder.with_name("k=2"))
    with pytest.raises(dryas.InputError, match="the input"):
        saved()


@pytest.mark.parametrize(
    "keys",
    [
        [*TEXTS, "", "NULL", "__HIVE_DEFAULT_PARTITION__"],
        ["1", "2", "1" * 30],
        [2**63 - 1, -1, 0],
        [True, False],
        [1.0, -0.0, 0.0, 1e300, 0.1, float("nan"), float("inf")],
        [Decimal("1.50"), Decimal("-20.25")],
        [dt.date(2024, 3, 4)],
        [dt.time(1, 2, 3, 4)],
        [dt.datetime(2024, 3, 4, 5, 6, 7, 8)],
        [dt.datetime(2024, 3, 4, tzinfo=dt.timezone(dt.timedelta(hours=2)))],
        [],
    ],
    ids=lambda keys: repr(keys[:1]),
)
def test_keys_come_back_as_they_went(tmp_path, keys):
    keys = [*keys, None] * 2
    with dryas.engine("hostile"):
        keyed(keys).write_parquet(tmp_path / "out", partition_by=["k"])
    assert repr([row.k for row in back(tmp_path / "out")]) == repr(keys)
    assert os.listdir(tmp_path) == ["out"]


@pytest.mark.parametrize("keys", [[*TEXTS, None], [1, -2, None]], ids=["text", "int"])
def test_other_tools_read_the_folders(tmp_path, keys):
    rows = [{"n": n, "j": n % 2, "k": key} for n, key in enumerate(keys * 3)]
    path = tmp_path / "out.parquet"
    dryas.from_iterable(rows, partitions=2).write_parquet(path, partition_by=["j", "k"])
    tables = [
        pyarrow.dataset.dataset(path, partitioning="hive").to_table(),
        pl.read_parquet(path).to_arrow(),
        pa.table(duckdb.sql(f"from '{path}/**/*.parquet'")),
    ]
    assert [table.sort_by("n").to_pylist() for table in tables] == [rows] * 3


def test_parts_of_other_types_are_made_to_agree(tmp_path):
    parts = [[{"_k": 10**15, "n": 0}], [], [{"n": 1, "s": "x"}], [{"_k": 1e15, "n": 2.5}]]
    dryas.from_partitions(parts).write_parquet(tmp_path / "out", partition_by="_k")
    expected = [(0.0, None, 1e15), (1.0, "x", None), (2.5, None, 1e15)]
    assert repr(list(map(tuple, back(tmp_path / "out")))) == repr(expected)
    assert len(os.listdir(tmp_path / "out")) == 2


def test_a_table_keeps_its_types_and_its_order_within_a_key(tmp_path):
    key = pa.array([n % 3 for n in range(999)], pa.int8())
    table = pa.table({"n": range(999), "k": key, "c": pa.array(["x"] * 999).dictionary_encode()})
    rows = dryas.from_arrow(table, partitions=12)
    rows.write_parquet(tmp_path / "out", partition_by=["k", "c"])
    found = dryas.read_parquet(tmp_path / "out", folder_columns=True).to_arrow()
    assert found == table.set_column(2, "c", [["x"] * 999]).sort_by("k")
    rows.filter(lambda r: r.n < 0).write_parquet(tmp_path / "out", partition_by=["k"])
    assert dryas.read_parquet(tmp_path / "out").to_arrow().column_names == ["n", "c", "k"]


@pytest.mark.parametrize(
    ("keys", "names", "complaint"),
    [
        ([1, 2], ["typo"], "names 'typo', but the columns are"),
        ([1, 2], ["k", "n"], "every column"),
        ([1, 2], ["k", "k"], "each once"),
        ([[1]], ["k"], "cannot name a folder"),
        (["a", "x" * 300], ["k"], "too long"),
    ],
)
def test_a_refusal_leaves_the_earlier_output(tmp_path, keys, names, complaint):
    keyed([7]).write_parquet(tmp_path / "out", partition_by=["k"])
    with pytest.raises(dryas.InputError, match=complaint):
        keyed(keys).write_parquet(tmp_path / "out", partition_by=names)
    assert (back(tmp_path / "out"), os.listdir(tmp_path)) == ([(0, 7)], ["out"])


def test_outputs_that_were_written_one_by_one_are_not_replaced(tmp_path):
    (tmp_path / "out").mkdir()
    keyed([1]).write_parquet(tmp_path / "out" / "day=1")
    with pytest.raises(dryas.InputError, match=r"day=1/part-00000\.parquet would be lost"):
        keyed([2]).write_parquet(tmp_path / "out", partition_by=["k"])


def test_a_store_shows_one_whole_output(bucket):
    def die():
        raise Killed

    url, old, new = f"{bucket.url}/out", ["a", "b/ é%"], ["a", "c", "d"]
    with dryas.engine("hostile"):
        keyed(old).write_parquet(url, partition_by=["k"])
    with dryas.engine("serial"):
        with interrupted(2, die), pytest.raises(Killed):
            keyed(new[::-1]).write_parquet(url, partition_by=["k"])
        assert len(bucket.files()) == 4
        assert back(url) == back(f"{url}/*/*.parquet") == list(enumerate(old))
        assert back(f"{url}/k=a") == [(0, "a")]
        with pytest.raises(dryas.InputError, match="holds no files"):
            back(f"{url}/k=c")
        keyed(new).write_parquet(url, partition_by=["k"])
        assert (back(url), len(bucket.files())) == (list(enumerate(new)), 3)
        keyed(["plain"]).write_parquet(url)
        assert (back(url), len(bucket.files())) == ([("plain", 0)], 1)


def test_a_small_table_makes_one_file_for_each_key(tmp_path, write):
    rows = dryas.read_csv(write("k,n\n" + "".join(f"{n % 3},{n}\n" for n in range(30_000))))
    rows.filter(lambda row: row.n > 0).write_parquet(tmp_path / "out", partition_by=["k"])
    assert len(list((tmp_path / "out").rglob("*.parquet"))) == 3
    assert dryas.read_parquet(tmp_path / "out", folder_columns=True).count() == 29_999
