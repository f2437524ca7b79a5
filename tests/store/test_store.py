"""On local folders, and on an object store's server."""

import json
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import fsspec
import pyarrow.parquet as pq
import pytest

import dryas
from dryas.store import documents, upkeep

NUMBERS = list(range(60))


class Roots:
    def __init__(self, base):
        self.urls = [f"{base}/root {number}" for number in range(4)]
        self.system, self._base = fsspec.url_to_fs(base)

    def store(self, count=3, replicas=None):
        return dryas.Store(self.urls[:count], replicas=replicas)

    def files(self, mark, root=None):
        self.system.invalidate_cache()
        under = self._base if root is None else f"{self._base}/root {root}"
        return sorted(path for path in self.system.find(under) if mark in path[len(under) :])

    def damage(self, path):
        content = bytearray(self.system.cat_file(path))
        content[len(content) // 2] ^= 1
        self.system.pipe_file(path, bytes(content))

    def delete(self, paths):
        for path in paths:
            self.system.rm_file(path)


@pytest.fixture(params=["folders", "azurite"])
def roots(request, tmp_path):
    if request.param == "folders":
        return Roots(f"{tmp_path}/not a [glob]")
    request.getfixturevalue("azure_account")
    fsspec.filesystem("az").mkdir(container := uuid.uuid4().hex)
    return Roots(f"az://{container}")


def write_numbers(store, name="numbers", **options):
    dryas.range(60, partitions=6).write_dataset(store, name, **options)


def read(store, name="numbers"):
    return dryas.read_dataset(store, name).collect()


def test_copies_are_spread_evenly_and_other_tools_open_them(roots):
    store = roots.store(replicas=2)
    write_numbers(store)
    assert [len(roots.files(".parquet", root)) for root in range(3)] == [4, 4, 4]
    assert len(roots.files("/catalog/")) == 3
    with fsspec.url_to_fs(first := store.info("numbers").files[0])[0].open(first) as file:
        assert pq.read_table(file).to_pydict() == {"value": NUMBERS[:10]}
    assert (store.names(), read(store), store.verify()) == (["numbers"], NUMBERS, [])


def test_a_dataset_is_immutable_until_it_is_replaced(roots):
    store = roots.store()
    write_numbers(store)
    earlier = dryas.read_dataset(store, "numbers")
    with pytest.raises(dryas.InputError, match="exists"):
        write_numbers(store)
    earlier.map(lambda x: -x).write_dataset(store, "numbers", replace=True)
    assert store.gc() == []
    assert (earlier.collect(), read(store)) == (NUMBERS, [-x for x in NUMBERS])
    assert len(store.gc(grace=0)) == 1
    assert (len(roots.files("/data/")), read(store)[1]) == (18, -1)


def test_a_failed_write_leaves_the_earlier_dataset_and_nothing_else(roots):
    store = roots.store()
    write_numbers(store)
    before = roots.files("")
    with dryas.engine("serial"), pytest.raises(ZeroDivisionError):
        dryas.range(4).map(lambda x: 1 / (3 - x)).write_dataset(store, "numbers", replace=True)
    assert (read(store), roots.files("")) == (NUMBERS, before)


@pytest.mark.parametrize("replace", [False, True])
def test_of_several_writers_one_wins(roots, replace):
    meeting = threading.Barrier(3)

    def write(number):
        store = dryas.Store(roots.urls[number:3] + roots.urls[:number])
        query = dryas.from_iterable([number]).map(lambda x: (meeting.wait(30), x)[1])
        with dryas.engine("serial"):
            try:
                query.write_dataset(store, "numbers", replace=replace)
            except dryas.StoreError:
                return []
        return [number]

    with ThreadPoolExecutor(3) as pool:
        (winner,) = filter(None, pool.map(write, range(3)))
    assert (read(roots.store()), roots.store().verify()) == (winner, [])
    assert len(roots.files(".parquet")) == 3


def test_one_good_copy_is_enough_and_repair_restores_the_rest(roots):
    store = roots.store()
    write_numbers(store)
    roots.delete(roots.files("", 0))
    for path in roots.files("", 1):
        roots.damage(path)
    with pytest.warns(dryas.DryasWarning) as caught:
        assert read(store) == NUMBERS
    said = " ".join(str(each.message) for each in caught)
    assert all(words in said for words in ("are missing", "damaged catalog", "damaged copy"))
    assert Counter(fault.kind for fault in store.verify()) == {"missing": 7, "damaged": 7}
    assert store.repair() == store.verify() == []
    assert read(dryas.Store(roots.urls[0])) == read(dryas.Store(roots.urls[1])) == NUMBERS


def test_with_no_good_copy_the_partition_is_named(roots):
    store = roots.store()
    write_numbers(store)
    for path in roots.files("part-00004"):
        roots.damage(path)
    with pytest.warns(dryas.DryasWarning), pytest.raises(dryas.StoreError, match="partition 4"):
        read(store)
    assert list(map(str, store.repair())) == ["numbers: partition 4 has no good copy"]


def test_repair_fills_a_new_root(roots):
    write_numbers(roots.store(replicas=2))
    grown = roots.store(4)
    assert grown.repair() == grown.verify() == []
    assert [len(roots.files(".parquet", root)) for root in range(4)] == [3, 3, 3, 3]
    assert dryas.Store(roots.urls[3]).names() == ["numbers"]
    assert roots.store(4, replicas=4).repair() == []
    assert read(dryas.Store(roots.urls[3])) == NUMBERS


def test_a_root_that_was_away_does_not_bring_a_dataset_back(roots):
    write_numbers(roots.store())
    roots.store(2).remove("numbers")
    assert roots.store().names() == []
    with pytest.raises(FileNotFoundError, match="no dataset 'numbers'"):
        read(roots.store())
    write_numbers(roots.store())


def test_leases_expire_and_gc_takes_only_those(roots):
    store = roots.store(2)
    for name, lease in ("gone", 0), ("renewed", 0), ("leased", 600), ("kept", None):
        dryas.range(1).write_dataset(store, name, lease=lease)
    with pytest.raises(FileNotFoundError, match="expired"):
        read(store, "gone")
    store.renew("renewed", None)
    assert store.gc(grace=0) == ["gone: its lease had expired"]
    assert [read(store, name) for name in store.names()] == [[0]] * 3
    assert roots.files("/data/gone") == []


def test_gc_spares_a_write_in_progress_until_its_writer_falls_silent(roots, monkeypatch):
    store = roots.store(2)
    removed = []

    def collect_garbage(x):
        if x == 1:
            removed.append(store.gc(grace=0))
            monkeypatch.setattr(upkeep, "time", SimpleNamespace(time=lambda: time.time() + 4000))
            removed.append(store.gc())
        return x

    with dryas.engine("serial"), pytest.raises(dryas.StoreError, match="has not arrived"):
        dryas.range(2).map(collect_garbage).write_dataset(store, "numbers")
    assert (list(map(len, removed)), store.names()) == ([0, 1], [])


def test_whole_files_come_back_byte_for_byte(roots, write):
    store = roots.store(2)
    files = {"a/é 1.bin": bytes(range(256)), "b/empty": b""}
    store.add_files("raw", [write(content, f"in/{name}") for name, content in files.items()])
    roots.damage(roots.files("part-00000", 0)[0])
    with pytest.warns(dryas.DryasWarning):
        assert dict(read(store, "raw")) == files
    with pytest.warns(dryas.DryasWarning):
        assert b"".join(store.read_file("raw", "a/é 1.bin")) == files["a/é 1.bin"]


@pytest.mark.parametrize("mark", ["dryas-store.json", "/catalog/"])
def test_a_newer_format_is_refused(roots, mark):
    write_numbers(store := roots.store(1))
    (path,) = roots.files(mark)
    document = {**json.loads(roots.system.cat_file(path)), "version": 2}
    roots.system.pipe_file(path, json.dumps(document).encode())
    with pytest.raises(dryas.InputError, match=r"format version 2.*upgrade"):
        read(store)


@pytest.mark.parametrize("name", ["", "..", "../x", "/x", "a/b", "a\\b", ".x", "x\n", "x" * 201, 7])
def test_a_name_cannot_reach_outside_a_root(tmp_path, name):
    dryas.range(1).write_dataset(dryas.Store(tmp_path / "root"), "one")
    for act in write_numbers, read, dryas.Store.remove, dryas.Store.verify:
        with pytest.raises(dryas.InputError, match="cannot name a dataset"):
            act(dryas.Store(tmp_path / "root"), name)


def test_nor_can_an_entry(tmp_path):
    write_numbers(store := dryas.Store(tmp_path))
    entry = tmp_path / "catalog" / "numbers" / "00000001.json"
    dataset = {**json.loads(entry.read_text())["dataset"], "upload": "../../catalog"}
    entry.write_bytes(documents.encode("dataset", {"time": 0, "dataset": dataset}))
    with pytest.raises(dryas.InputError, match="outside its dataset"):
        store.remove("numbers")


def test_a_dead_root_stops_writers_but_not_readers(tmp_path, write):
    write_numbers(dryas.Store(tmp_path / "good"))
    store = dryas.Store([write("", "dead") / "root", tmp_path / "good"])
    with pytest.warns(dryas.DryasWarning) as caught:
        assert read(store) == NUMBERS
    assert "cannot use the root" in str(caught[0].message)
    with pytest.raises(dryas.StoreError, match="leave the root out"):
        write_numbers(store, "more")


def test_a_password_in_a_root_is_not_shown():
    assert "secret" not in repr(dryas.Store("sftp://me:secret@example.org/data?token=secret"))


def test_of_writes_to_roots_that_were_apart_the_later_counts(tmp_path):
    roots = [tmp_path / "a", tmp_path / "b"]
    for number, root in enumerate(roots):
        dryas.from_iterable([number]).write_dataset(dryas.Store(root), "numbers")
    assert dryas.Store(roots).verify() != []
    assert dryas.Store(roots, replicas=2).repair() == []
    assert [read(dryas.Store(root)) for root in roots] == [[1], [1]]
    assert dryas.Store(roots).info("numbers").replicas == 2


def test_a_mistyped_root_is_not_made(tmp_path):
    for act in dryas.Store.verify, dryas.Store.repair, dryas.Store.gc:
        with pytest.raises(FileNotFoundError, match="there is no store"):
            act(dryas.Store(tmp_path / "typo"))
    assert not (tmp_path / "typo").exists()
