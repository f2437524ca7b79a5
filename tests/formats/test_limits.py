"""Input up to a limit is read, and input past it is refused by name. Large limits are lowered."""

import gzip
import io
import json
from typing import NamedTuple

import numpy as np
import pytest

import dryas
from dryas.apps import align, embed, pagerank

LONGEST = 100_000


@pytest.fixture
def short_lines(monkeypatch):
    for module in "text", "jsonl", "fasta":
        monkeypatch.setattr(f"dryas.formats.{module}.LONGEST_LINE", LONGEST)
    monkeypatch.setattr("dryas.apps.ranking.readers.lines.LONGEST_LINE", LONGEST)
    for module in "csv_layout", "csv_blocks", "csv_cuts":
        monkeypatch.setattr(f"dryas.formats.{module}.LONGEST_ROW", LONGEST)
    for name in (
        "text._BLOCK",
        "csv_blocks._BLOCK",
        "csv_cuts._BLOCK",
        "jsonl._BLOCK",
        "jsonl._SAMPLE",
    ):
        monkeypatch.setattr(f"dryas.formats.{name}", 1000)
    monkeypatch.setattr("dryas.apps.ranking.readers.lines.BLOCK_BYTES", 1000)
    with dryas.engine("serial"):
        yield


@pytest.mark.parametrize("before", [1, 500])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("read", "short", "long", "records"),
    [
        (dryas.read_text, "a", "a" * LONGEST, lambda lines: lines + 1),
        (dryas.read_csv, "a", "a" * LONGEST, lambda lines: lines),
        (dryas.read_fasta, ">a", "A" * LONGEST, lambda lines: lines),
        (dryas.read_jsonl, '{"a":1}', '{"a":1}'.ljust(LONGEST), lambda lines: lines + 1),
    ],
    ids=["text", "csv", "fasta", "jsonl"],
)
def test_the_longest_line(write, short_lines, read, short, long, records, end, before):
    start = (short + end) * before + long
    assert read(write(start + end)).count() == records(before)
    with pytest.raises(dryas.InputError, match=f"line {before + 1}: .* limit of 100,000 char"):
        read(write(start + " " + end)).count()


def test_the_longest_line_of_a_graph(write, short_lines):
    def hub(neighbours):
        return write("1 2\n" * 20_000 + "2" + " 1" * neighbours + "\n", "graph.txt")

    assert pagerank(hub(LONGEST // 2 - 1), format="adjacency").ranks.tolist() == [0.5, 0.5]
    with pytest.raises(dryas.InputError, match=r"line 20001: .* limit of 100,000"):
        pagerank(hub(LONGEST), format="adjacency")


@pytest.mark.parametrize("partitions", [1, 5])
def test_the_longest_quoted_value(write, short_lines, partitions):
    def read(value):
        path = write("n,text\n" + "1,a\n" * 500 + f'2,"{value}"\n3,c\n')
        return dryas.read_csv(path, partitions=partitions).collect()

    value = "a line\n" * (LONGEST // 7)
    assert read(value)[-2:] == [(2, value), (3, "c")]
    with pytest.raises(dryas.InputError, match="not within the limit of 100,000"):
        read(value * 2)


def test_a_long_cell_in_the_first_row_hides_no_rows(write):
    path = write(f"1,{'a' * 200_000}\n2,b\n")
    assert dryas.read_csv(path, header=False).collect() == [(1, "a" * 200_000), (2, "b")]


def test_the_most_columns(write):
    with pytest.raises(dryas.InputError, match="limit of 2,097,152 columns"):
        dryas.read_csv(write("1," * 2**21 + "1"))


class Flat(NamedTuple):
    n: int


def nested(depth, n=1):
    return f'{{"n": {n}, "a": {"[" * (depth - 1)}1{"]" * (depth - 1)}}}\n'


def test_the_deepest_json_is_read(write):
    wide = json.dumps({"text": '\\"' + "[" * 500, "lists": [[1]] * 500})
    for line in nested(100), wide:
        assert dryas.read_jsonl(write(line)).first()._asdict() == json.loads(line)


@pytest.mark.parametrize("schema", [None, Flat])
@pytest.mark.parametrize("n", [1, "NaN"])
@pytest.mark.parametrize("depth", [101, 10**6])
def test_deeper_json_is_refused(write, depth, n, schema):
    with pytest.raises(dryas.InputError, match=r"line 2: .* limit of 100 levels"):
        dryas.read_jsonl(write('{"n": 0}\n' + nested(depth, n)), schema=schema).collect()


def test_deep_json_after_the_sample_is_refused(write, monkeypatch):
    monkeypatch.setattr("dryas.formats.jsonl._SAMPLE", 100)
    with pytest.raises(dryas.InputError, match=r"line 101: .* limit of 100 levels"):
        dryas.read_jsonl(write(nested(2) * 100 + nested(10**6))).collect()


def test_ids_as_json_keys_are_refused(write):
    path = write("".join(f'{{"counts": {{"id{n}": 1}}}}\n' for n in range(300_000)))
    with pytest.raises(dryas.InputError, match=r"different keys .* limit of 268,435,456 cells"):
        dryas.read_jsonl(path)


def test_a_genome_is_refused_at_its_first_long_sequence(write):
    path = write(">chr1\n" + ("A" * 100 + "\n") * 5000, "genome.fa")
    with pytest.raises(dryas.InputError, match=r"line 2002, record 1 \(chr1\).*limit is 200,000"):
        align(path)
    assert len(dryas.read_fasta(path).first().sequence) == 500_000


def test_the_largest_matrices(write):
    with pytest.raises(dryas.InputError, match="limit of 500,000 columns"):
        align(["ACGT"] * 500_001)
    with pytest.raises(dryas.InputError, match="limit is from 0 to 2,097,152"):
        embed(write("3000000\na 0 1\n", "distances.phy"))


@pytest.mark.parametrize(
    ("shape", "name", "message"),
    [
        ((10**9, 10**6), "a.npy", "cut short"),
        ((10**9, 10**6), "a.npy.gz", "cut short"),
        ((100, 2), "a.npy.gz", "cut short"),
        ((10**18, 0), "a.npy", "with no values"),
    ],
)
def test_a_npy_header_is_not_believed(write, shape, name, message):
    file = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    path = write(gzip.compress(file.getvalue()) if ".gz" in name else file.getvalue(), name)
    with pytest.raises(dryas.InputError, match=message):
        dryas.read_npy(path).collect()


@pytest.mark.parametrize("read", [dryas.read_text, dryas.read_csv, dryas.read_jsonl])
def test_the_most_partitions(write, read):
    with pytest.raises(dryas.InputError, match="from 1 to 65,536"):
        read(write('{"a": 1}\n'), partitions=65_537)


def test_the_longest_range():
    with pytest.raises(dryas.InputError, match="limit of 9,223,372,036,854,775,807 records"):
        dryas.range(2**63)
