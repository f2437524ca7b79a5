"""Tasks write a folder's parts, even if they run twice, come late, or cannot reach the place."""

import datetime as dt
import os
import signal
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import dryas
from dryas.formats import remote_shelves, uploads
from dryas.formats.outputs import write_folder
from dryas.formats.saving import Saver
from dryas.formats.shelves import DiskShelf
from dryas.formats.writers import NpyWriter
from dryas.runtime.task import inside_task
from dryas.sessions.surveys import in_tasks
from tests.folders import CASES, parquet_of, parts_in
from tests.formats.buckets import Bucket
from tests.formats.test_uploads import NEW, OLD
from tests.programs import eventually, output_of, run


@pytest.fixture(autouse=True)
def _with_repeated_tasks():
    with dryas.engine("hostile"):
        yield


@pytest.fixture(params=["az", "s3"])
def bucket(request):
    request.getfixturevalue({"az": "azure_account", "s3": "s3_account"}[request.param])
    return Bucket(request.param, uuid.uuid4().hex)


def spy(monkeypatch, owner, name):
    """The arguments of each call."""
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: (calls.append(a), function(*a, **k))[1])
    return calls


def write_case(writer, path):
    partitions, expected = CASES[writer]
    getattr(dryas.from_partitions(partitions), f"write_{writer}")(path)
    return expected


@pytest.mark.parametrize("writer", CASES)
def test_the_driver_writes_for_workers_that_have_another_disk(tmp_path, monkeypatch, writer):
    def moved(shelf, method, *arguments, **options):
        folder = tmp_path / "other" / shelf.folder.relative_to(tmp_path)
        seen = DiskShelf(folder, shelf.output) if inside_task() else shelf
        return method(seen, *arguments, **options)

    (tmp_path / "other" / "out").mkdir(parents=True)
    for name in "put", "open":
        method = getattr(DiskShelf, name)
        monkeypatch.setattr(DiskShelf, name, lambda s, *a, m=method, **k: moved(s, m, *a, **k))
    assert write_case(writer, tmp_path / "out") == parts_in(tmp_path / "out")
    assert list((tmp_path / "other").rglob("*")) == [tmp_path / "other" / "out"]


@pytest.mark.parametrize(("values", "expected"), [([1, 2, 3], 0), ([0.5, 2, 1.5], 1)])
@pytest.mark.parametrize("writer", ["parquet", "npy"])
def test_only_parts_that_differ_are_written_again(tmp_path, monkeypatch, writer, values, expected):
    conformed, synced = spy(monkeypatch, Saver, "_conform"), []
    monkeypatch.setattr(os, "fsync", lambda _: synced.append(inside_task()))
    with dryas.engine("serial"):
        getattr(dryas.from_iterable(values), f"write_{writer}")(tmp_path / "out")
    assert (len(conformed), synced) == (expected, [True] * (3 + expected))


@pytest.mark.parametrize(
    "column",
    [
        pa.array([[1], None, []]),
        pa.array([{"x": [None]}, None]),
        pa.array([Decimal("1.50")]),
        pa.array([dt.datetime(2020, 1, 1)], pa.timestamp("ns", "UTC")),
        pa.array([1], pa.timestamp("s")),
        pa.array([1], pa.duration("s")),
        pa.array([2**64 - 1], pa.uint64()),
        pa.array([np.nan, -0.0], pa.float32()),
        pa.DictionaryArray.from_arrays([2, 0], ["a", "unused", "c"]),
    ],
    ids=lambda column: str(column.type),
)
def test_a_part_that_is_written_again_loses_nothing(tmp_path, column):
    def table(numbers):
        return pa.table({"n": [numbers[0]] * len(column), "c": column})

    dryas.from_iterable([1, 0.5]).map_batches(table).write_parquet(tmp_path / "out")
    assert parts_in(tmp_path / "out") == [parquet_of(table([n])) for n in (1.0, 0.5)]


def test_numbers_are_widened_in_one_step(tmp_path):
    saver = Saver(NpyWriter(), DiskShelf.in_draft(tmp_path, None))
    pieces = [np.array([2**60 + 1]), np.array([0.5])], [np.longdouble([1])]
    first, _ = saver.parts(pieces, in_tasks)
    assert np.load(saver.shelf.folder / first).tolist() == [np.longdouble(2**60 + 1), 0.5]


def test_a_pickle_that_was_changed_in_the_draft_is_not_loaded(tmp_path):
    saver = Saver(NpyWriter(), DiskShelf.in_draft(tmp_path, None))
    saved = saver.save_in_task(iter([]))
    (saver.shelf.folder / saved.name).write_bytes(b"N.")
    with pytest.raises(dryas.InputError, match="was changed"):
        saver.parts([saved], in_tasks)


@pytest.mark.parametrize("divisor", [1, 0], ids=["commit", "failure"])
def test_a_late_task_changes_nothing(tmp_path, monkeypatch, divisor):
    dryas.range(1).write_text(tmp_path / "out")
    calls = spy(monkeypatch, Saver, "parts")
    with suppress(ZeroDivisionError):
        dryas.range(5, 7).map(lambda x: x // divisor).write_text(tmp_path / "out")
    assert calls[0][0].save_in_task(iter([["late"]])) == b"late\n"
    assert parts_in(tmp_path / "out") == ([b"5\n", b"6\n"] if divisor else [b"0\n"])
    assert os.listdir(tmp_path) == ["out"]


def test_tasks_that_keep_writing_while_the_draft_goes_leave_nothing(tmp_path):
    def keep_writing(shelf):
        with suppress(FileNotFoundError):
            while True:
                shelf.put(lambda file: started.set(), is_part=False)

    def fill(shelf):
        pool.map(keep_writing, [shelf] * 4)
        assert started.wait(60)
        return [shelf.put(lambda file: file.write(b"kept"), is_part=True)]

    for _ in range(10):
        with ThreadPoolExecutor(4) as pool:
            started = threading.Event()
            write_folder(tmp_path / "out", ".txt", fill, on_cluster=False)
        assert (os.listdir(tmp_path), parts_in(tmp_path / "out")) == (["out"], [b"kept"])


@pytest.mark.parametrize("writer", ["text", "csv", "parquet"])
def test_tasks_upload_a_folder(bucket, monkeypatch, writer):
    monkeypatch.delattr(uploads, "upload_all")
    bucket.write(OLD)
    expected = write_case(writer, f"{bucket.url}/out")
    assert [bucket.system.cat_file(f"{bucket.path}/{f}") for f in bucket.files()] == expected


def test_nothing_is_published_until_the_query_has_succeeded(bucket):
    url = f"{bucket.url}/out"

    def read_and_fail(x):
        assert dryas.read_text(url).collect() == OLD
        return 1 / (3 - x)

    bucket.write(OLD)
    with pytest.raises(ZeroDivisionError):
        dryas.range(4).map(read_and_fail).write_text(url)
    assert bucket.seen_by_others() == OLD


def test_an_upload_that_ends_after_the_commit_removes_itself(bucket):
    with ExitStack() as stack:
        shelf = stack.enter_context(remote_shelves.shelf_at(f"{bucket.url}/out"))
        with pytest.raises(dryas.InputError):
            shelf.put(lambda file: stack.close(), is_part=True)
    assert bucket.files() == []


def test_a_rival_leaves_a_live_shelf_and_removes_one_a_week_old(bucket):
    with remote_shelves.shelf_at(f"{bucket.url}/out") as shelf:
        name = shelf.put(lambda file: file.write(b"slow"), is_part=True)
        bucket.put(f"out/.dryas-{'0' * 12}-shelf-{int(time.time()) - 8 * 86400}-", "abandoned")
        bucket.write(NEW)
        shelf.publish([name], ".txt")
    assert bucket.seen_by_others() == bucket.read() == ["slow"]


def test_the_guardian_clears_the_shelf_of_a_killed_driver(s3_account):
    (bucket := Bucket("s3", uuid.uuid4().hex)).write(OLD)
    script = f"""if True:
        import dryas, os
        from dryas.formats.saving import Saver
        Saver.parts = lambda _, values, __: (list(values), os.kill(os.getpid(), 9))
        dryas.range(3).write_text("{bucket.url}/out")
    """
    plugin = str(Path(__file__).parents[1] / "plugin")
    source = f"import sys; sys.path.append({plugin!r})\n{script}"
    assert run(sys.executable, "-c", source, DRYAS_ENGINE="hostile").returncode == -signal.SIGKILL
    eventually(lambda: len(bucket.files()) == len(OLD))
    assert bucket.seen_by_others() == OLD


@pytest.mark.cluster
def test_the_driver_uploads_for_workers_with_the_wrong_credentials(s3_account):
    bucket = Bucket("s3", uuid.uuid4().hex)
    script = f"""if True:
        import dryas, distributed, os
        options = dict(n_workers=1, dashboard_address="127.0.0.1:0", host="127.0.0.1")
        wrong = dict(AWS_SECRET_ACCESS_KEY="wrong")
        with distributed.Client(env=wrong, **options), dryas.engine("dask"):
            secrets = dryas.range(3).map(lambda _: os.environ["AWS_SECRET_ACCESS_KEY"])
            secrets.write_text("{bucket.url}/out")
    """
    output_of(sys.executable, "-c", script)
    assert bucket.seen_by_others() == ["wrong"] * 3
