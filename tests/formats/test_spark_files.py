"""Files as PySpark writes them by default."""

import datetime as dt
import os
import signal
import sys
from decimal import Decimal

import pytest

import dryas
from tests.formats.test_peer_parquet import KEYED, check
from tests.needs import need

pytestmark = [pytest.mark.cluster, pytest.mark.filterwarnings("error::dryas.DryasWarning")]

# By column: the value in Spark's SQL, as dryas reads it from Parquet, and from JSON.
COLUMNS = {
    "bool": ("true", True, True),
    "byte": ("-7Y", -7, -7),
    "long": ("9223372036854775807L", 2**63 - 1, 2**63 - 1),
    "single": ("0.5F", 0.5, 0.5),
    "text": (r"""'é "a",\n\\'""", 'é "a",\n\\', 'é "a",\n\\'),
    "bytes": ("X'00FF'", b"\0\xff", "AP8="),
    "decimal": ("-1.50BD", Decimal("-1.50"), -1.5),
    "date": ("date '2024-03-04'", dt.date(2024, 3, 4), "2024-03-04"),
    "int96": (
        "timestamp '9999-03-04 13:00:00.123456+01:00'",
        dt.datetime(9999, 3, 4, 12, 0, 0, 123456),
        "9999-03-04T12:00:00.123Z",
    ),
    "naive": (
        "timestamp_ntz '2024-03-04 12:00:00'",
        dt.datetime(2024, 3, 4, 12),
        "2024-03-04T12:00:00.000",
    ),
    "list": ("array(1, null)", [1, None], [1, None]),
    "struct": ("named_struct('a', array('x'))", {"a": ["x"]}, {"a": ["x"]}),
    "map": ("map('a', 1, 'b', 2)", {"a": 1, "b": 2}, {"a": 1, "b": 2}),
}


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    """One local session, on loopback, whose Java process ends with the module."""
    need("JDK")
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    scratch = tmp_path_factory.mktemp("spark")
    settings = {
        "spark.master": "local[1]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.ui.enabled": "false",
        "spark.local.dir": str(scratch),
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
        "spark.sql.session.timeZone": "UTC",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setattr(signal, "signal", lambda *_: None)  # it would take over Ctrl-C for good
        session = SparkSession.builder.config(map=settings).getOrCreate()
    java = SparkContext._gateway.proc
    try:
        yield session
        session.stop()
        SparkContext._gateway.shutdown()
    finally:
        SparkContext._gateway = SparkContext._jvm = None
        java.stdin.close()  # at which it exits
        java.wait(60)


@pytest.fixture
def table(spark):
    columns = (f"if(id % 2 = 0, {sql}, null) as `{name}`" for name, (sql, *_) in COLUMNS.items())
    return spark.range(300, numPartitions=2).selectExpr(*columns)


def test_parquet(table, tmp_path):
    table.write.parquet(str(tmp_path / "t"))
    assert "_SUCCESS" in os.listdir(tmp_path / "t")
    check(tmp_path / "t", {name: value for name, (_, value, _) in COLUMNS.items()})


def test_json(table, tmp_path):
    table.write.json(str(tmp_path / "t"))
    values = {name: value for name, (*_, value) in COLUMNS.items()}
    rows = [row._asdict() for row in dryas.read_jsonl(tmp_path / "t")]
    assert rows == [values, dict.fromkeys(values)] * 150


def test_partitioned_folders(spark, tmp_path):
    rows = ", ".join(map(repr, zip(*KEYED.values(), strict=True))).replace("None", "null")
    writer = spark.sql(f"select * from values {rows} as t(n, year, site)").write
    writer.partitionBy("year", "site").parquet(str(tmp_path / "parquet"))
    writer.partitionBy("year", "site").csv(str(tmp_path / "csv"))
    for query in (
        dryas.read_parquet(tmp_path / "parquet", folder_columns=True),
        dryas.read_csv(tmp_path / "csv", header=False, names=["n"], folder_columns=True),
    ):
        assert query.sort_by(lambda r: r.n).to_arrow().to_pydict() == KEYED


def test_spark_reads_the_folders_of_dryas(spark, tmp_path):
    rows = list(zip(*KEYED.values(), strict=True))
    query = dryas.from_iterable([dict(zip(KEYED, row, strict=True)) for row in rows])
    query.write_parquet(tmp_path / "t", partition_by=["year", "site"])
    assert sorted(spark.read.parquet(str(tmp_path / "t")).collect()) == rows


def test_csv(table, tmp_path):
    names = ["bool", "long", "single", "text", "date", "int96"]
    table.select("byte", *names).fillna({"byte": 0}).write.csv(str(tmp_path / "t"))
    types = {"date": dt.date, "int96": dt.datetime}
    options = {"header": False, "names": ["byte", *names], "types": types}
    values = {name: COLUMNS[name][1] for name in options["names"]}
    values["int96"] = dt.datetime(9999, 3, 4, 12, 0, 0, 123000, dt.UTC)
    rows = dryas.read_csv(tmp_path / "t", escape="\\", **options)
    assert [row._asdict() for row in rows] == [values, dict.fromkeys(values) | {"byte": 0}] * 150


def test_the_escapes_in_csv_are_found(spark, tmp_path):
    texts = r"""array('say "a", b', 'c:\\d\\', '\\\\server', 'a,\\')"""
    rows = spark.sql(f"select explode({texts}) as text, 1 as n")
    rows.write.csv(str(tmp_path / "t"), header=True)
    assert dryas.read_csv(tmp_path / "t" / "*").collect() == rows.collect()
