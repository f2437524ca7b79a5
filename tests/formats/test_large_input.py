"""Tasks and not the driver look at large input, and come to the same partitions."""

import io
import pickle
import random
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dryas
from dryas.formats import csv_cuts, fasta, files, stamps
from dryas.formats.csv_dialect import Dialect
from dryas.formats.csv_layout import Layout
from dryas.formats.surveys import in_driver
from dryas.query import file_sources, partition_counts
from dryas.report.run import read_log
from dryas.runtime.events import JobStarted
from dryas.sessions.session import Session
from tests.formats.test_changed_files import FIRST, encoded, numbers_in

CELLS = {
    "plain": ["1", "abc", ""],
    "quoted": ["1", '"a,b"', '""', '"say ""hi"""'],
    "multi-line": [
        "1",
        '"a\nb"',
        '"a\n"',
        '"\n"',
        '"\n\n,\n"',
        '",\n""\n,"',
        '"' + "x\n" * 40 + '"',
    ],
    "stray": ["1"] * 200 + ['"a\nb"'] * 50 + ['5"', '"open'],
    "long": ["1"] * 100 + ["x" * 90, '"' + "x\n" * 70 + '"'],
}


@pytest.fixture
def jobs(monkeypatch):
    """The name of each job so far, with its engine's. All input counts as large."""
    started, emit = [], Session.emit

    def noting(session, event):
        if isinstance(event, JobStarted):
            started.append((event.job.result.name, session.name))
        emit(session, event)

    monkeypatch.setattr(Session, "emit", noting)
    monkeypatch.setattr(file_sources, "_MANY_BYTES", 0)
    monkeypatch.setattr(file_sources, "_MANY_FILES", 0)
    monkeypatch.setattr(file_sources, "_FILES_AT_A_TIME", 2)
    monkeypatch.setattr(stamps, "_TICK", 0)
    return started


def cuts_in_one_pass(data, skip, cuts, block, longest):
    """As 0.1.0 placed them, on which its checkpoints depend."""
    file, placed, quoted = io.BytesIO(data), [], False
    for _ in range(skip):
        file.readline()
    for cut in cuts:
        target = max(file.tell(), data.find(b"\n", cut - 1) + 1 or len(data))
        while chunk := file.read(min(block, max(0, target - file.tell()))) or (
            file.readline(block) if quoted else b""
        ):
            chunk += b"" if chunk.endswith(b"\n") else file.readline(longest)
            if file.tell() - target > longest or len(chunk) > longest:
                return None
            for before, byte in pairwise(b"\n" + chunk):
                if byte == ord('"') and (quoted := not quoted) and before not in b'"\r\n,':
                    return None
        placed.append(file.tell())
    return placed


@pytest.mark.parametrize("kind", CELLS)
def test_tasks_cut_csv_where_one_pass_would_and_the_driver_reads_nothing(write, monkeypatch, kind):
    def survey(name, look, items):
        found = list(map(look, items))
        opened.clear()
        return iter(found)

    opened, rng, outcomes = [], random.Random(kind), set()
    monkeypatch.setattr(csv_cuts, "open_bytes", lambda p: (opened.append(p), open(p, "rb"))[1])  # noqa: SIM115
    for _ in range(150):
        block, longest = rng.choice([7, 40, 1000]), 100 if kind == "long" else 10_000
        monkeypatch.setattr(csv_cuts, "_BLOCK", block)
        monkeypatch.setattr(csv_cuts, "LONGEST_ROW", longest)
        end, skip = rng.choice(["\n", "\n", "\r\n", "\r"]), rng.randrange(2)
        rows = (",".join(rng.choices(CELLS[kind], k=2)) for _ in range(rng.randrange(1, 60)))
        data = (end.join(["h\n" * skip + "1,2", *rows]) + rng.choice([end, ""])).encode()
        layout = Layout(str(write(data)), "utf-8", Dialect(), ".", ("a", "b"), True, 0, skip)
        split = csv_cuts.byte_split([layout], rng.randrange(2, max(3, len(data) // 3)), 1)
        placed = cuts_in_one_pass(data, skip, split.cuts[0][1], block, longest)
        outcomes.add(placed is None)
        for each in None, survey:
            parts = csv_cuts.between_rows([layout], split, each)
            assert [[piece for _, piece in part] for part in parts] == split.parts([placed])
        assert not opened
    assert outcomes == {False, kind in ("stray", "long")}


def test_cuts_that_fall_in_the_titles_move_past_them(write):
    layout = Layout(str(write("title\n" * 9 + "1\n2\n")), "utf-8", Dialect(), ".", ("a",), 1, 8, 9)
    parts = csv_cuts.between_rows([layout], csv_cuts.byte_split([layout], 58, 1), in_driver)
    assert [piece[1:] for part in parts for _, piece in part] == [(0, 54), (54, 56), (56, 58)]


def test_fasta_is_cut_at_the_first_record_after_each_cut(write, jobs):
    text = "".join(f">{i}\n{'ACGT' * (i * 37 % 101)}\n" for i in range(90))
    query = dryas.read_fasta(
        [write(text, "a"), write("@q\nAC\n+\nII\n" * 400, "b")], partitions=300
    )
    assert not jobs
    pieces = [piece for part in query._node.parts for piece in part]
    (_, cuts), _ = fasta.byte_split(query._node.files, 300).cuts
    starts = {0, *(text.find("\n>", cut - 1) + 1 for cut in cuts)}
    assert [piece.start for piece in pieces if piece.path.endswith("a")] == sorted(starts)
    in_fastq = [piece.start for piece in pieces if piece.path.endswith("b")]
    assert len(in_fastq) > 20
    assert {start % len("@q\nAC\n+\nII\n") for start in in_fastq} == {0}
    assert [row.id for row in query] == [*map(str, range(90)), *"q" * 400]
    with pytest.raises(dryas.InputError, match="not FASTA"):
        dryas.read_fasta(write("some words\n"))


def test_rows_are_found_once_and_on_the_engine_that_runs_the_query(write, jobs):
    rows = dryas.read_csv(write("a,b\n" + '1,"x\ny"\n' * 5000), partitions=7)
    assert "7 partitions" in rows.explain()
    assert "7 partitions" in repr(rows)
    assert [name for name, _ in jobs] == ["read_csv: find layouts"]
    copy = pickle.loads(pickle.dumps(rows))
    with dryas.engine("serial"):
        assert rows.collect() == rows.collect() == [(1, "x\ny")] * 5000
    assert [engine for name, engine in jobs if name == "read_csv: find rows"] == ["serial"]
    assert copy.count() == 5000


def test_a_report_names_these_jobs_and_counts_no_records_for_them(write, tmp_path, jobs):
    with dryas.engine("serial", report=tmp_path / "run.html"):
        assert dryas.read_csv(write("a,b\n" + "1,x\n" * 500), partitions=4).count() == 500
    stages = read_log(tmp_path / "run.events.jsonl").stages.values()
    assert [each.total("records") for each in stages] == [0, 0, 500]
    assert "read_csv: find rows" in (tmp_path / "run.html").read_text()


def test_a_checkpoint_is_the_same_whoever_placed_the_cuts(write, tmp_path, request):
    path = write("a,b\n" + '1,"x\ny"\n' * 5000)
    assert dryas.read_csv(path).cache(checkpoint=tmp_path / "saved").count() == 5000
    jobs = request.getfixturevalue("jobs")
    assert dryas.read_csv(path).cache(checkpoint=tmp_path / "saved").count() == 5000
    assert any(name.startswith("checkpoint") for name, _ in jobs)


@pytest.mark.parametrize("reader", ["csv", "parquet", "npy"])
def test_the_first_bad_file_of_many_is_refused_at_once(write, jobs, reader):
    paths = [write(encoded(reader, FIRST), name) for name in "abcd"]
    assert numbers_in(reader, paths).collect() == FIRST * 4
    assert jobs[0][0].startswith(f"read_{reader}: ")
    for name in "bd":
        write(b"\0\0", name)
    with pytest.raises(dryas.InputError, match=f"{paths[1]}[ ,]"):
        numbers_in(reader, paths)


def test_warnings_about_many_files_come_in_their_order(write, jobs):
    paths = [write("a,b\nx,1\ny,2\nTotal,3\n", name) for name in "abc"]
    with pytest.warns(dryas.DryasWarning, match="totals") as caught:
        dryas.read_csv(paths)
    assert [str(each.message).partition(":")[0] for each in caught] == list(map(str, paths))


def test_tasks_find_the_row_groups_to_skip(tmp_path, jobs):
    for i in range(3):
        table = pa.table({"k": range(20 * i, 20 * i + 20)})
        pq.write_table(table, tmp_path / f"{i}.parquet", row_group_size=10)
    query = dryas.read_parquet(tmp_path).filter(lambda r: 28 < r.k <= 30)
    assert query.collect() == [(29,), (30,)]
    assert "read_parquet: find bounds" in dict(jobs)
    assert "2 of 6 row groups" in query.explain()


def test_a_footer_is_parsed_once_for_a_partition_however_new_its_file(write, monkeypatch):
    parsed, open_file = [], pq.ParquetFile
    monkeypatch.setattr(stamps, "_TICK", 10**12)
    scan = dryas.read_parquet(write(encoded("parquet", FIRST), "a"), partitions=1)._node

    def opening(source, metadata=None, **options):
        parsed.append(metadata is None)
        return open_file(source, metadata=metadata, **options)

    monkeypatch.setattr(pq, "ParquetFile", opening)
    assert sum(map(len, scan.read.only(["x"])(scan.parts[0]))) == len(FIRST)
    assert sum(parsed) == 1


def test_sources_know_their_bytes(write, tmp_path):
    array = np.arange(3000.0).reshape(-1, 3)
    table = pa.table({"x": array[:, 0].copy(), "y": array[:, 1].copy()})
    np.save(tmp_path / "a.npy", array)
    pq.write_table(table, tmp_path / "a.parquet", compression="zstd", use_dictionary=False)
    dryas.from_arrow(table).write_dataset(store := dryas.Store([tmp_path / "store"]), "a")
    assert dryas.range(1000)._node.nbytes == 8000
    assert dryas.from_numpy(array)._node.nbytes == 24_000
    assert dryas.read_npy(tmp_path / "a.npy")._node.nbytes == 24_000
    assert dryas.from_arrow(table)._node.nbytes == 16_000
    assert 16_000 < dryas.read_parquet(tmp_path / "a.parquet")._node.nbytes < 17_000
    stored = sum(each.stat().st_size for each in (tmp_path / "store").rglob("*.parquet"))
    assert dryas.read_dataset(store, "a")._node.nbytes == stored
    for reader in "text", "csv", "jsonl", "fasta":
        path = write(content := encoded(reader, FIRST))
        assert getattr(dryas, f"read_{reader}")([path, path])._node.nbytes == 2 * len(content)


def test_large_parquet_and_wide_npy_get_partitions_by_their_bytes(tmp_path, monkeypatch):
    pq.write_table(pa.table({"k": range(1500)}), tmp_path / "a.parquet", row_group_size=1)
    np.save(tmp_path / "a.npy", np.zeros((1000, 100)))
    rows = dryas.read_parquet(tmp_path / "a.parquet")._node
    assert (len(rows.parts), len(dryas.read_npy(tmp_path / "a.npy")._node.parts)) == (1024, 256)
    monkeypatch.setattr(files, "_LARGEST_PIECE", rows.nbytes // 1200)
    monkeypatch.setattr(partition_counts, "_MOST_BYTES", 1600)
    assert 1200 <= len(dryas.read_parquet(tmp_path / "a.parquet")._node.parts) < 1220
    assert len(dryas.read_npy(tmp_path / "a.npy")._node.parts) == 500
