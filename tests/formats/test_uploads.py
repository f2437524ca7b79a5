"""Outputs on Azurite, on MinIO, and at a URL whose file system has a rename."""

import io
import os
import signal
import sys
import uuid
from contextlib import contextmanager
from itertools import count

import numpy as np
import pandas as pd
import pyarrow.dataset
import pytest

import dryas
from dryas.formats import uploads
from tests.formats.buckets import Bucket
from tests.programs import run

pytestmark = pytest.mark.filterwarnings("ignore:.*parts of an unfinished or earlier write")

SUFFIXES = {"text": "txt", "csv": "csv", "jsonl": "jsonl", "parquet": "parquet", "npy": "npy"}
OLD, NEW = ["a", "b", "c"], ["x", "y"]


@pytest.fixture(autouse=True)
def _in_this_process():
    with dryas.engine("serial"):
        yield


class Killed(BaseException):
    pass


@contextmanager
def interrupted(step, interrupt):
    """Calls `interrupt` before each upload or removal, from the one with this number on."""
    steps = count()

    def one_by_one(system, request, names):
        for name in names:
            if next(steps) >= step:
                interrupt()
            request(name)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(uploads, "concurrently", one_by_one)
        yield


def once(action):
    pending = [action]
    return lambda: pending and pending.pop()()


def raising(error):
    def fail():
        raise error

    return fail


@pytest.mark.parametrize("writer", SUFFIXES)
def test_files_and_folders_are_written_and_replaced(bucket, writer):
    def rows(parts):
        query = dryas.from_partitions(parts)
        return query if writer in ("text", "npy") else query.map(lambda x: {"x": x})

    for name, files in ("a", 2), ("a.b/", 2), (f"a.{SUFFIXES[writer]}", 1):
        before, url = bucket.files(), f"{bucket.url}/{name}"
        for parts in [[1], [], [3]], [[5, 6], [7]]:
            getattr(rows(parts), f"write_{writer}")(url)
        back = getattr(dryas, f"read_{writer}")(url)
        assert [int(each[0] if isinstance(each, tuple) else each) for each in back] == [5, 6, 7]
        assert len(set(bucket.files()) - set(before)) == files
        assert set(before) <= set(bucket.files())


def test_other_tools_read_a_finished_folder(bucket):
    for size in 30, 12:
        rows = dryas.range(size, partitions=size // 3).map(lambda x: {"x": x})
        rows.write_parquet(f"{bucket.url}/p/")
        rows.write_csv(f"{bucket.url}/c")
    system, path, expected = bucket.system, bucket.path, list(range(12))
    assert pd.read_parquet(f"{path}/p", filesystem=system).x.tolist() == expected
    table = pyarrow.dataset.dataset(f"{path}/c", format="csv", filesystem=system).to_table()
    assert table["x"].to_pylist() == expected
    frames = [pd.read_csv(io.BytesIO(system.cat_file(f))) for f in system.glob(f"{path}/c/*")]
    assert np.concatenate(frames).ravel().tolist() == expected
    assert dryas.read_csv(f"{bucket.url}/c/part-00001*").collect() == [(3,), (4,), (5,)]


@pytest.mark.parametrize("earlier", ["0.1", "now"])
def test_a_write_that_stops_at_any_request_leaves_one_whole_output(bucket, earlier):
    for step in range(len(NEW) + len(OLD)):
        if earlier == "now":
            bucket.write(OLD)
            assert bucket.seen_by_others() == OLD  # what the last stop left is gone
        else:
            for name in bucket.files():
                bucket.system.rm_file(f"{bucket.path}/{name}")
            for index, line in enumerate(OLD):
                bucket.put(f"out/part-{index:05}.txt", f"{line}\n")
        with interrupted(step, raising(Killed)), pytest.raises(Killed):
            bucket.write(NEW)
        assert bucket.read() == (OLD if step < len(NEW) else NEW)
    bucket.write(NEW)
    assert bucket.seen_by_others() == NEW


def test_a_failed_upload_is_named_and_undone(bucket):
    bucket.write(OLD)
    with interrupted(1, once(raising(OSError("no route")))):
        with pytest.raises(dryas.InputError, match="out/ cannot be written: no route"):
            bucket.write(NEW)
        with pytest.raises(ZeroDivisionError):
            dryas.range(3).map(lambda x: 1 / (2 - x)).write_text(f"{bucket.url}/out")
    assert bucket.seen_by_others() == OLD


def test_earlier_parts_that_cannot_be_removed_get_a_warning(bucket):
    bucket.write(OLD)
    with (
        interrupted(len(NEW), raising(PermissionError("denied"))),
        pytest.warns(dryas.DryasWarning, match="could not be removed"),
    ):
        bucket.write(NEW)
    assert bucket.read() == NEW


@pytest.mark.parametrize(("step", "expected"), [(1, OLD), (3, NEW)])
def test_globs_skip_the_parts_of_other_writes(bucket, step, expected):
    bucket.write(OLD)
    with interrupted(step, raising(Killed)), pytest.raises(Killed):
        bucket.write(NEW)
    for pattern in "out/*.txt", "o*", "**", "":
        assert dryas.read_text(f"{bucket.url}/{pattern}").collect() == expected
    assert dryas.read_text(f"{bucket.url}/out/part-00001*").collect() == [expected[1]]


def test_an_unfinished_first_write_is_not_read(bucket):
    with interrupted(2, raising(Killed)), pytest.raises(Killed):
        bucket.write(OLD)
    for name in "out", "out/*":
        with pytest.raises(dryas.InputError, match="only 2 of its 3 parts"):
            dryas.read_text(f"{bucket.url}/{name}")


@pytest.mark.parametrize("step", range(3))
def test_a_writer_that_is_overtaken_still_publishes_whole(bucket, step):
    bucket.write(OLD)
    with interrupted(step, once(lambda: bucket.write(["rival"]))):
        bucket.write(NEW)
    assert bucket.seen_by_others() == bucket.read() == (NEW if step < len(NEW) else ["rival"])


def test_a_writer_that_is_always_overtaken_is_told(bucket, monkeypatch):
    upload = uploads._upload

    def overtaken(system, file, path):
        upload(system, file, path)
        if "-of-00002" in path and "part-00001" in path:
            bucket.write(["rival"])

    monkeypatch.setattr(uploads, "_upload", overtaken)
    with pytest.raises(dryas.InputError, match="other writers keep replacing"):
        bucket.write(NEW)
    assert bucket.read() == ["rival"]


def test_other_files_are_never_replaced(bucket):
    for name in "runs/1/part-00000.txt", "notes/a.txt", "plain", "dotted.txt/a":
        bucket.put(name, "kept")
    for name in "runs", "notes/", "plain", "plain/", "dotted.txt":
        with pytest.raises(dryas.InputError, match=r"would be lost|is a folder"):
            dryas.range(2).write_text(f"{bucket.url}/{name}")
    assert bucket.seen_by_others() == ["kept"] * 4


def test_a_folder_that_a_console_made_is_written(s3_account):
    bucket = Bucket("s3", uuid.uuid4().hex)
    bucket.system.call_s3("put_object", Bucket=bucket.path, Key="out/", Body=b"")
    for lines in OLD, NEW:
        bucket.write(lines)
        assert bucket.read() == lines


def test_a_killed_writer_leaves_nothing_after_the_next(bucket, tmp_path, monkeypatch):
    bucket.write(OLD)
    script = f"""if True:
        import os, dryas
        from dryas.formats import uploads
        from dryas.system.guardian import owner
        owner._Guardian.tell = lambda *_: None  # as if it were killed too
        def die(system, request, names):
            request(next(iter(names)))
            os.kill(os.getpid(), 9)
        uploads.concurrently = die
        dryas.from_iterable({NEW}).write_text("{bucket.url}/out")
    """
    (scratch := tmp_path / "scratch").mkdir()
    assert run(sys.executable, "-c", script, TMPDIR=str(scratch)).returncode == -signal.SIGKILL
    assert (bucket.read(), len(bucket.files()), len(os.listdir(scratch))) == (OLD, 4, 1)
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    bucket.write(["z"])
    assert (bucket.seen_by_others(), os.listdir(scratch)) == (["z"], [])
