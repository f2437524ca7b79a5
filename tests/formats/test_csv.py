import csv
import gzip
import io
import json
import random

import pytest

import dryas

CLEAN = "city,people,area\nOslo,709,454.5\nLa Paz,757,472\nBern,134,51.62\n"
ROWS = [
    {"city": "Oslo", "people": 709, "area": 454.5},
    {"city": "La Paz", "people": 757, "area": 472.0},
    {"city": "Bern", "people": 134, "area": 51.62},
]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def dicts(path, **options):
    return [row._asdict() for row in dryas.read_csv(path, **options)]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        "Cities, 2024\n" + SEMICOLONS,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n  \n"),
        "Three cities\n\n" + CLEAN,
        "Three cities,,\nExported,2024-01-01\n,,\n" + CLEAN,
        CLEAN.replace("709", " 709 ").replace("757", '"757"').replace("city,", "city, "),
    ],
)
def test_a_table_as_people_save_it(write, text):
    assert dicts(write(text)) == ROWS
    assert dicts(write(text), partitions=7) == ROWS
    assert dicts(write(gzip.compress(text.encode()), "cities.csv.gz")) == ROWS


@pytest.mark.parametrize("seed", range(6))
def test_quoted_values_are_the_same_wherever_the_file_is_split(write, seed):
    choose = random.Random(seed)
    pieces = ["a", ",", '"', "\n", "\r\n", "\n,\n", "é"]
    rows = [(i, "x" + "".join(choose.choices(pieces, k=4))) for i in range(25)]
    text = io.StringIO()
    csv.writer(text).writerows([("id", "text"), *rows])
    path = write(text.getvalue())
    for partitions in 1, 2, 3, 11, 97, 400:
        assert dryas.read_csv(path, partitions=partitions).collect() == rows


@pytest.mark.parametrize("partitions", range(1, 13))
def test_a_quoted_line_break_in_the_first_row_is_kept_at_every_cut(write, partitions):
    rows = dryas.read_csv(write('1,"a\nb"\n2,c\n'), header=False, partitions=partitions)
    assert rows.collect() == [(1, "a\nb"), (2, "c")]


def test_types_and_nulls(write):
    path = write(
        "code,n,x,ok,airline,long\n007,NA,\\N,true,NA,12345678901234567890\n01234,2,1e3,,,1\n"
    )
    assert dryas.read_csv(path).collect() == [
        ("007", None, None, True, "NA", "12345678901234567890"),
        ("01234", 2, 1000.0, None, None, "1"),
    ]
    assert dryas.read_csv(path, types={"code": int, "n": str}).first()[:2] == (7, "NA")
    assert dryas.read_csv(path, nulls=["NA"]).first().airline is None


def test_names_comments_and_repeated_headers(write):
    path = write('# it\'s "odd"\n1:2\n#3:4\n5:6\n')
    options = {"header": False, "delimiter": ":", "comment": "#"}
    assert dicts(path, names=["a", "b"], **options) == [{"a": 1, "b": 2}, {"a": 5, "b": 6}]
    assert dicts(write("a,a\n1,2\n")) == [{"a": 1, "a_2": 2}]


def test_one_column_of_words_is_not_split_at_its_spaces(write):
    assert dicts(write("full name\nAda King\nAl Bo\n")) == [
        {"full name": "Ada King"},
        {"full name": "Al Bo"},
    ]


def test_files_are_matched_by_column_name(write):
    files = [write("a,b\n1,2\n", "1.csv"), write("", "2.csv"), write("b;a\n4,5;3\n", "3.csv")]
    assert dryas.read_csv(files).collect() == [(1, 2.0), (3, 4.5)]
    with pytest.raises(dryas.InputError, match=r"4\.csv has no column 'b'"):
        dryas.read_csv([*files, write("a,c\n1,2\n", "4.csv")]).collect()
    with pytest.raises(dryas.InputError, match=r"4\.csv has the columns"):
        dryas.read_csv([*files, write("c,d\n1,2\n", "4.csv")])


def test_a_column_that_turns_to_text_far_down_names_the_line_and_the_remedy(write):
    path = write("n,pad\n" + f"1,{'x' * 97}\n" * 50_000 + "oops,x\n")
    with pytest.raises(dryas.InputError, match=r"line 50002: 'oops'.*types=\{'n': str\}"):
        dryas.read_csv(path).count()
    assert dryas.read_csv(path, types={"n": str}).count() == 50_001


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n\n3\n4,5\n", "line 4: this row has 1 field, but the table has 2"),
        ("a,b\n1,2,3\n4,5,6\n", "line 1: this row has 2 fields"),
        ('a,b\n1,x\n2,"open\n3,y\n', "line 3: a quote is never closed"),
        ("PK\0\0", "not a table"),
    ],
)
def test_a_broken_table_names_its_line(write, text, message):
    with pytest.raises(dryas.InputError, match=message):
        dryas.read_csv(write(text)).collect()


def test_csv_spectrum_reads_as_published(data):
    paths = sorted((data / "tables" / "csv-spectrum").glob("*.csv"))
    assert paths
    for path in paths:
        expected = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
        assert dicts(path, types=dict.fromkeys(expected[0], str), nulls=[]) == expected, path.name


def test_openflights_codes_stay_text(data):
    airports = dryas.read_csv(data / "tables" / "openflights" / "airports.dat.gz", header=False)
    assert airports.count() == 7698
    assert airports.any(lambda airport: airport[4] == "NAN")
    airlines = dryas.read_csv(data / "tables" / "openflights" / "airlines.dat", header=False)
    assert airlines.any(lambda airline: airline[3] == "NA")


@pytest.mark.parametrize(
    "text", ["name,city\nAnn,Rome,I\nBob,Oslo,N\n", "name,\nx,y\nu,v\n", "a,b,c\nx,y\nz,w\nq,r\n"]
)
def test_a_header_that_does_not_fit_is_not_taken_for_a_title(write, text):
    with pytest.raises(dryas.InputError, match="line 1: this row could be a title, or a header"):
        dryas.read_csv(write(text))


def test_one_column_may_have_commas_or_spaces_in_its_values(write):
    assert dryas.read_csv(write("price\n1,5\n3,25\n")).collect() == [(1.5,), (3.25,)]
    assert dryas.read_csv(write("street\n12 Main\n14 High\n")).first().street == "12 Main"


@pytest.mark.parametrize("partitions", [1, 2, 5])
def test_inches_do_not_upset_the_quoted_values_after_them(write, monkeypatch, partitions):
    for module in "csv_blocks", "csv_cuts":
        monkeypatch.setattr(f"dryas.formats.{module}._BLOCK", 1000)
    text = 'id,size,note\n0,5",x\n' + "".join(f'{i},a,"l1\n\n,\nl2"\n' for i in range(1, 900))
    rows = dryas.read_csv(write(text), partitions=partitions).collect()
    assert rows == [(0, '5"', "x"), *((i, "a", "l1\n\n,\nl2") for i in range(1, 900))]


@pytest.mark.parametrize("cell", ['"1,234.5"', "−3", "about 7"])
def test_numbers_that_stay_text_get_a_warning(write, cell):
    with pytest.warns(dryas.DryasWarning, match="'x' is read as text, since"):
        dryas.read_csv(write("n,x\n" + "1,2.5\n" * 20 + f"2,{cell}\n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("city,mass\n,kg\nOslo,1\nBern,2\nRome,3\n", "since 'kg' is not a plain number"),
        (CLEAN + "Total,1600,978.12\n", "last line looks like totals"),
        ("n, city\n1, Oslo\n2, Bern\n3, Rome\n4, Graz\n", "'city' start with a space"),
    ],
)
def test_what_may_not_be_meant_as_data_is_kept_with_a_warning(write, text, message):
    with pytest.warns(dryas.DryasWarning, match=message):
        assert dryas.read_csv(write(text)).count() == 4
