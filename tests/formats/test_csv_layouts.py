"""Delimited text that has more than one reading, or that another program's habits have shaped."""

import csv
import datetime as dt
import io
import random
import re
import warnings
from typing import NamedTuple

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import dryas
from dryas import DryasWarning, InputError


@pytest.fixture(autouse=True)
def only_expected_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("error", DryasWarning)
        yield


def table(path, **options):
    rows = dryas.read_csv(path, **options).collect()
    return [tuple(rows[0]._asdict()), *map(tuple, rows)]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "a.csv",
            "otu,taxa\nA,x;y;z\nB,x;y;w\n",
            [("otu", "taxa"), ("A", "x;y;z"), ("B", "x;y;w")],
        ),
        ("a.csv", "#id,t\nA,x;y\nB,x;z\n", [("#id", "t"), ("A", "x;y"), ("B", "x;z")]),
        ("a.txt", "My data\nx\ty\n1\t2\n", [("x", "y"), (1, 2)]),
        ("a.csv", "Staff\nname,city\nAnn,Rome\n", [("name", "city"), ("Ann", "Rome")]),
        ("a.csv", "Mass, kg;n\n1,5;2\n", [("Mass, kg", "n"), (1.5, 2)]),
        ("a.txt", 'a b\n"x y" "Doe, A"\n', [("a", "b"), ("x y", "Doe, A")]),
        ("a.txt", "id,n\na|1|2,3\nb|4|5,6\n", [("id", "n"), ("a|1|2", 3), ("b|4|5", 6)]),
        (
            "a.csv",
            "room no,n\nHall 1,5\nHall 2,7\n",
            [("room no", "n"), ("Hall 1", 5), ("Hall 2", 7)],
        ),
        ("a.tsv", "a,b\tn\nx,1\t2\ny,3\t4\n", [("a,b", "n"), ("x,1", 2), ("y,3", 4)]),
        ("a.txt", "a b\tn\n12 Main\t2\n", [("a b", "n"), ("12 Main", 2)]),
        ("a.csv", 'n,"a;b"\n1,"x;y"\n', [("n", "a;b"), (1, "x;y")]),
        ("a.csv", "tags\na;b\nc\nd;e;f\n", [("tags",), ("a;b",), ("c",), ("d;e;f",)]),
        ("a.csv", "scores\n1;2\n3;4\n", [("scores",), ("1;2",), ("3;4",)]),
        (
            "a.txt",
            "gene on strand at\nA c1 + 5\n",
            [("gene", "on", "strand", "at"), ("A", "c1", "+", 5)],
        ),
        ("a.csv", "Sales,,\nsite,2022,2023\nN,1,2\n", [("site", "2022", "2023"), ("N", 1, 2)]),
        ("a.csv", "# made by me, today\nx,y\n1,2\n", [("x", "y"), (1, 2)]),
        ("a.vcf", "##a=b\n" * 500 + "#chr\tat\nc1\t5\n", [("#chr", "at"), ("c1", 5)]),
        ("a.txt", "# x y\n1.0 2.0\n3.0 4.0\n", [("x", "y"), (1, 2), (3, 4)]),
        ("a.csv", "a,b\n1,2,\n3,4,\n", [("a", "b"), (1, 2), (3, 4)]),
        ("a.tsv", "a\tb\nx\ty\t\nz\tw\t\n", [("a", "b"), ("x", "y"), ("z", "w")]),
        ("a.txt", '"x"\n"1" 0.5\n"4" 0.7\n', [("", "x"), (1, 0.5), (4, 0.7)]),
        (
            "a.txt",
            '"x" "y"\n"7"  1 "a  b"\n"9" 2 "c"\n',
            [("", "x", "y"), (7, 1, "a  b"), (9, 2, "c")],
        ),
        ("a.csv", "# By Ann, Oxford\nname,city\nBo,Rome\n", [("name", "city"), ("Bo", "Rome")]),
        ("a.csv", "name,,\nAnn,1,2\nBo,3,4\n", [("name", "", "_2"), ("Ann", 1, 2), ("Bo", 3, 4)]),
        (
            "a.csv",
            "x,code\n0.1234-100,1.2D3\n1D+02,3.D1\n",
            [("x", "code"), (0.1234e-100, "1.2D3"), (100, "3.D1")],
        ),
        (
            "a.csv",
            "a b|c\n4 St|6 St\n5 St|8 St\n",
            [("a b", "c"), ("4 St", "6 St"), ("5 St", "8 St")],
        ),
        ("a.csv", "[1],[2]\nx,y\n", [("[1]", "[2]"), ("x", "y")]),
        ("a.csv", "a|b\n-|-\n", [("a", "b"), ("-", "-")]),
        (
            "a.tsv",
            'n\tt\n1\t"Giants\n2\tA 12" disc\n',
            [("n", "t"), (1, '"Giants'), (2, 'A 12" disc')],
        ),
        ("a.tsv", 'n\tt\n1\t"Giants\n2\tDunes\n', [("n", "t"), (1, '"Giants'), (2, "Dunes")]),
        ("a.tsv", 'n\tt\n1\t"Weird Al" sings\n', [("n", "t"), (1, '"Weird Al" sings')]),
        ("a.tsv", 'n\tt\n1\t"two\nlines"\n', [("n", "t"), (1, "two\nlines")]),
        (
            "a.csv",
            'a,b\n"say \\"hi\\", \\\\",\\\\host\\\n',
            [("a", "b"), ('say "hi", \\', "\\\\host\\")],
        ),
        ("a.csv", 'a,b\n"C:\\",2\n', [("a", "b"), ("C:\\", 2)]),
        ("a.dat", "x code\n1.5D+02 2D6\n-.5d0 1D4\n", [("x", "code"), (150, "2D6"), (-0.5, "1D4")]),
    ],
    ids=lambda value: repr(value)[:24],
)
@pytest.mark.parametrize("partitions", [1, 9])
def test_one_reading_accounts_for_every_line(write, name, text, expected, partitions):
    assert table(write(text, name), partitions=partitions) == expected


@pytest.mark.parametrize(
    ("name", "text", "message", "option", "last"),
    [
        ("a.csv", "a;b,c\nx;y,z\n", "could also be", {"delimiter": ","}, ("x;y", "z")),
        ("a.csv", "taxa\nA;B\nA;C\n", "1 column .* could also", {"delimiter": ","}, ("A;C",)),
        ("a.csv", "Our staff\na;b\nc;d\n", "below a title", {"delimiter": ";"}, ("c", "d")),
        ("a.csv", "my street\n12 Main\n", "could also be 1", {"delimiter": ","}, ("12 Main",)),
        ("a.txt", "name city\nAnn Rome\n", "could also be 2", {"delimiter": " "}, ("Ann", "Rome")),
        ("a.csv", "1,Ann\n2,Bob\n", "header=False", {"header": False}, (2, "Bob")),
        ("a.csv", "s,400.5,402\nA,1,2\n", "skip=0", {"skip": 0}, ("A", 1, 2)),
        ("a.csv", "a,b\nc,d\ne,f\n\nx,y,z\n" + "1,2,3\n" * 4, "skip=4", {"skip": 4}, (1, 2, 3)),
        ("a.tsv", 'n\tt\n1\t"a\n2\tb\n3\t12"\n', "joins 3 lines", {"quote": None}, (3, '12"')),
        ("a.csv", 'n,t\n1,"Al" sings\n', "drops its quotes", {"quote": None}, (1, '"Al" sings')),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_second_reading_is_named_with_the_option_for_it(write, name, text, message, option, last):
    with pytest.warns(DryasWarning, match=message):
        table(write(text, name))
    assert table(write(text, name), **option)[-1] == last


@pytest.mark.parametrize(
    "text",
    [
        "s\tt\ng1\t1\t2\ng2\t3\t4\n",
        "n\ng1\t3\ng2\t4\n",
        "x\ty\n7\t1\t2\n3\t3\t9\n",
        "x,y\n1,5,6\n2,3,4\n",
    ],
)
def test_row_labels_without_quotes_get_a_warning(write, text):
    header, *rows = (re.split("[\t,]", line) for line in text.splitlines())
    with pytest.warns(DryasWarning, match="one name short.*names="):
        names, *got = table(write(text, "a.txt"))
    assert (names, [list(map(str, row)) for row in got]) == (("", *header), rows)
    assert table(write(text, "a.txt"), names=[*header, "last"]) == [(*header, "last"), *got]


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("partitions", [1, 4])
def test_rows_of_nulls_are_not_dropped_in_silence(tmp_path, width, partitions):
    frame = pl.DataFrame({f"c{i}": [None, 1, None, None, 3, None] for i in range(width)})
    frame.write_csv(path := tmp_path / "a.csv")
    assert table(path, keep_blank_rows=True, partitions=partitions)[1:] == frame.rows()
    assert table(path, keep_blank_rows=False)[1:] == frame.drop_nulls().rows()
    with pytest.warns(DryasWarning, match="keep_blank_rows="):
        assert table(path)[1:] == frame.drop_nulls().rows()


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
@pytest.mark.parametrize("line", ["Dear Ann", "k\tv", "| k | 0 |"])
@pytest.mark.parametrize("width", [1, 2])
def test_the_first_lines_may_end_inside_a_value(tmp_path, name, line, width):
    warnings.filterwarnings("ignore", ".*lines that look like rows")
    rows = [(n, "\n".join([line] * 7))[-width:] for n in range(400)]
    dryas.from_iterable(rows).write_csv(tmp_path / name)
    assert table(tmp_path / name)[1:] == rows


def test_a_short_first_row_is_not_dropped_in_silence(write):
    with pytest.warns(DryasWarning, match="above line 2 is skipped"):
        table(write("Ann\nBob,3\nCy,4\n"), header=False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\n1;2\n3\n4;5\n", "line 3: this row has 1 field"),
        ("Title\na;b\n1;2\n3\n4;5\n", "line 4: this row has 1 field"),
        ("id,tags\nx,a;b\ny,c;d\nz,e,f;g\n", "line 4: this row has 3 fields"),
        ("a,b\n1,2\n3,4,\n5,6\n", "line 3: .* trailing delimiter"),
        ("a,b\n" + "1,2,\n" * 400 + "3,4,5\n", "line 402: this row has 3 fields"),
        ("n,t\n" + "1,a\n" * 400 + '2,"b\n3,c\n4,12" d\n', "line 402: a quote here would join"),
        ('{"a": 1, "b": 2}\n{"a": 3, "b": 4}\n', "is JSON; .*read_json"),
        ("a,b\n1,2,,\n3,4,,\n", "line 2: .* trailing delimiter"),
        ("2\nAnn 0 1.5\nBo 1.5 0\n", "PHYLIP"),
        ("[1, 2]\n[3, 4]\n", "is JSON"),
        ('<?xml version="1.0"?>\n<a/>\n', "is XML"),
        ("| a | b |\n|---|---|\n| 1 | 2 |\n", "drawn for the screen"),
        ("% c\n@RELATION r\n@ATTRIBUTE x real\n@DATA\n1,2\n3,4\n", "is ARFF"),
        (">a\nACGT\n>b\nAC\n", "is FASTA; .*read_fasta"),
        (b"PAR1\x15\x04", "is Parquet; .*read_parquet"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_what_no_reading_accounts_for_is_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        table(write(text))


def test_another_format_is_still_a_table_if_an_option_says_how(write):
    path = write("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 0.5\n")
    assert table(path, comment="%", header=False)[1:] == [(2, 2, 1), (1, 2, 0.5)]


@pytest.mark.parametrize("seed", range(12))
def test_quotes_and_escapes_are_as_the_csv_module_writes_them(write, monkeypatch, seed):
    monkeypatch.setattr("dryas.formats.csv_blocks._BLOCK", 30)
    rng, text = random.Random(seed), io.StringIO()
    quote, escape = [("'", None), ('"', "\\"), (None, "\\")][seed % 3]
    pieces = ["a", ",", '"', "'", "\n", "\\", "N"]
    rows = [(i, "x" + "".join(rng.choices(pieces, k=3)) + "y") for i in range(40)]
    quoting = csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE
    options = {"quotechar": quote, "escapechar": escape, "doublequote": not escape}
    csv.writer(text, quoting=quoting, **options).writerows([("n", "t"), *rows])
    for partitions in 1, 7:
        path = write(text.getvalue())
        assert table(path, quote=quote, escape=escape, partitions=partitions)[1:] == rows


def test_a_given_escape_leaves_the_bare_values_of_spark_alone(write):
    path = write('a,b\n"\\"",\\\\host\nC:\\,x\n')
    assert table(path, escape="\\")[1:] == [('"', "\\\\host"), ("C:\\", "x")]


def test_times_with_a_zone_are_given_in_utc(write):
    spellings = ["T12:00:00Z", " 13:00:00+01:00", " 07:00:00-05", " 12:00:00 UTC", "T17:30:00+0530"]
    path = write("at\n" + "".join(f'"2024-03-04{each}"\n' for each in spellings))
    noon = dt.datetime(2024, 3, 4, 12, tzinfo=dt.UTC)
    assert table(path, types={"at": dt.datetime})[1:] == [(noon,)] * 5
    assert dryas.read_csv(path, schema=NamedTuple("At", [("at", dt.datetime)])).first() == (noon,)
    with pytest.raises(InputError, match=r"line 3: .* has no time zone"):
        table(write("at\n2024-03-04T12:00Z\n2024-03-04T12:00\n"), types={"at": dt.datetime})


@pytest.mark.parametrize("zone", [None, dt.UTC, dt.timezone(dt.timedelta(hours=-5))])
def test_json_lines_take_the_same_times(tmp_path, write, zone):
    class At(NamedTuple):
        at: dt.datetime

    records = [At(None), At(dt.datetime(2024, 3, 4, 12, tzinfo=zone))]
    dryas.from_iterable(records).write_jsonl(tmp_path / "a.jsonl")
    assert dryas.read_jsonl(tmp_path / "a.jsonl", schema=At).collect() == records
    path = write('{"at": "2024-03-04T12:00:00.000000000Z"}')
    assert dryas.read_jsonl(path, schema=At).first().at == dt.datetime(
        2024, 3, 4, 12, tzinfo=dt.UTC
    )


def test_nanoseconds_are_not_cut_in_silence(write):
    options, noon = {"types": {"at": dt.datetime}}, dt.datetime(2024, 3, 4, 12, 0, 0, 123456)
    assert table(write("at\n2024-03-04T12:00:00.123456000\n"), **options)[1] == (noon,)
    with pytest.warns(DryasWarning, match="cut to microseconds"):
        assert table(write("at\n2024-03-04T12:00:00.123456789\n"), **options)[1] == (noon,)


def test_a_column_that_starts_blank_gets_its_type_from_its_first_values(write, monkeypatch):
    rain = [*["", "NA"] * 10, 9, 10.5]
    days = [write(f"day,rain\n{day},{mm}\n", f"{day:02}.csv") for day, mm in enumerate(rain)]
    assert [row[1] for row in table(days)[1:]] == [None] * 20 + [9.0, 10.5]
    monkeypatch.setattr("dryas.formats.csv_blocks._BLOCK", 1000)
    assert table(write("day,rain\n" + "1,\n" * 1000 + "2,0.5\n"))[-1] == (2, 0.5)
    with pytest.warns(DryasWarning, match=r"numbers in 'rain' are read as text.*types="):
        table(write("day,rain\n" + "1,\n" * 9000 + "2,0.5\n"))


def test_files_may_differ_in_the_columns_that_a_query_does_not_use(write):
    rows = dryas.read_csv([write("a,b\n1,2\n", "1.csv"), write("note,a\nx,3\n", "2.csv")])
    assert (rows.map(lambda row: row.a).collect(), rows.count()) == ([1, 3], 2)
    with pytest.raises(InputError, match=r"2\.csv has no column 'b'"):
        rows.collect()


TEXTS = ["a", "1", "2,5", ";", "|", "\t", " ", '"', "'", "\n", "\r", "\\", "#", "é", "=", "{", "NA"]


def random_column(rng, length):
    """Often with the same marks in each row, so that they could pass for delimiters."""
    marks = rng.choices(TEXTS, k=rng.randrange(1, 5))
    kind, draw = rng.choice(
        [
            (int, lambda: rng.randrange(-(10 ** rng.randrange(1, 18)), 10**9)),
            (float, lambda: rng.choice([rng.random(), 1e300, -0.0, 2.0, float("inf")])),
            (bool, lambda: rng.random() < 0.5),
            (dt.date, lambda: dt.date.fromordinal(rng.randrange(1, 3_000_000))),
            (dt.datetime, lambda: dt.datetime.fromtimestamp(rng.random() * 1e9, dt.UTC)),
            (str, lambda: "".join(rng.choices(TEXTS, k=rng.randrange(1, 5)))),
            (str, lambda: "".join(mark + rng.choice("ab12") for mark in marks)),
            (str, lambda: "".join(mark + rng.choice("ab12") for mark in marks)),
        ]
    )
    return kind, [None if rng.random() < 0.1 else draw() for _ in range(length)]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".txt", ""])
def test_what_is_written_reads_back_equal(tmp_path, suffix):
    rng, path = random.Random(suffix), tmp_path / f"table{suffix}"
    warnings.filterwarnings("ignore", ".*lines that look like rows")
    for _ in range(50):
        length, width = rng.choice([1, 2, 12]), rng.randrange(1, 5)
        names = [
            f"{''.join(rng.choices(TEXTS, k=rng.randrange(3)))}c{i}".strip() for i in range(width)
        ]
        types, columns = zip(*(random_column(rng, length) for _ in names), strict=True)
        rows = list(zip(*columns, strict=True))
        with dryas.engine("serial"):
            records = [dict(zip(names, row, strict=True)) for row in rows]
            dryas.from_iterable(records, partitions=2).write_csv(path, escape_formulas=False)
            back = table(path, types=dict(zip(names, types, strict=True)))
        assert back == [tuple(names), *rows]


PEER_TABLE = {
    "n": [1, -2, 3],
    "x": [0.1, None, 1e-20],
    "ok": [True, False, True],
    "taxa": ["a;b;c", "d;e;f", "g;h;i"],
    "said": ['"hi", she\nsaid', "C:\\", None],
    "day": [dt.date(2024, 3, 4)] * 3,
    "at": [dt.datetime(2024, 3, 4, 12, 0, 0, 5, dt.UTC)] * 3,
}
PEERS = {
    "pandas": lambda path: pd.DataFrame(PEER_TABLE).to_csv(path),
    "pandas, tabs": lambda path: pd.DataFrame(PEER_TABLE).to_csv(path, sep="\t"),
    "Polars": lambda path: pl.DataFrame(PEER_TABLE).write_csv(path),
    "DuckDB": lambda path: duckdb.from_arrow(pl.DataFrame(PEER_TABLE).to_arrow()).write_csv(path),
}


@pytest.mark.parametrize("peer", PEERS)
def test_what_peers_write_by_default(tmp_path, peer):
    PEERS[peer](path := str(tmp_path / "table.csv"))
    names, *rows = table(path, types={"day": dt.date, "at": dt.datetime})
    labels = {"": [0, 1, 2]} if "pandas" in peer else {}
    assert dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)) == labels | PEER_TABLE


@pytest.mark.parametrize("delimiter", [" ", ","])
def test_what_numpy_writes(tmp_path, delimiter):
    np.savetxt(tmp_path / "a.csv", [[1.5, 2], [3, 4]], delimiter=delimiter, header=f"x{delimiter}y")
    assert table(tmp_path / "a.csv") == [("x", "y"), (1.5, 2), (3, 4)]
