"""What killed writers leave is cleared away, and racing ones get only dryas's own errors."""

import os
import random
import signal
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import dryas
from dryas.store.folders import Local
from tests.programs import run

# It dies with a whole draft in a folder of this kind, just before that would take its place.
KILLED = """
import os, signal, sys, dryas
def die_at(event, arguments):
    if event in ("os.rename", "os.link") and sys.argv[2] in str(arguments[1]):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(die_at)
store = dryas.Store([sys.argv[1] + "/a", sys.argv[1] + "/b"])
"""


def killed(folder, target, action):
    done = run(sys.executable, "-c", KILLED + action, folder, target)
    assert done.returncode == -signal.SIGKILL, done.stderr
    assert list(folder.rglob("*.draft"))


def hidden_files(folder):
    return [path.name for path in folder.rglob(".*")]


@pytest.fixture
def store(tmp_path):
    (tmp_path / "input").write_text("content")
    made = dryas.Store([tmp_path / "a", tmp_path / "b"])
    made.add_files("files", tmp_path / "input")
    return made


@pytest.mark.parametrize("target", ["/part-", "/catalog/"])
@pytest.mark.parametrize("sequel", ["gc", "write"])
def test_a_killed_write_is_cleared_by_gc_or_by_the_next(store, tmp_path, target, sequel):
    killed(tmp_path, target, "store.add_files('new', sys.argv[1] + '/input')")
    if sequel == "gc":
        assert store.gc(grace=0)
    else:
        store.add_files("new", tmp_path / "input")
    assert len(list(tmp_path.glob("*/data/new/*"))) == (0 if sequel == "gc" else 2)
    assert (hidden_files(tmp_path), store.verify()) == ([], [])


def test_a_write_that_was_killed_once_it_was_sealed_is_kept(store, tmp_path):
    killed(tmp_path, "/b/catalog/", "store.add_files('new', sys.argv[1] + '/input')")
    store.gc(grace=0)
    with pytest.raises(dryas.InputError, match="exists"):
        store.add_files("new", tmp_path / "input")
    assert (b"".join(store.read_file("new", "input")), store.repair()) == (b"content", [])
    assert hidden_files(tmp_path) == []


def test_gc_clears_the_draft_of_a_killed_repair(store, tmp_path):
    next(tmp_path.rglob("part-*")).unlink()
    killed(tmp_path, "/part-", "store.repair()")
    assert store.gc() == ["files: the drafts of a killed writer"]
    assert hidden_files(tmp_path) == []


def test_a_checkpoint_that_goes_on_clears_the_draft_of_its_killed_run(tmp_path):
    sweep = "dryas.range(3, partitions=1).cache(checkpoint=sys.argv[1] + '/sweep').count()"
    killed(tmp_path, "/part-", sweep)
    assert run(sys.executable, "-c", KILLED + sweep, tmp_path, "never").returncode == 0
    assert hidden_files(tmp_path) == []


def test_a_draft_is_spared_while_it_is_written_and_another_hosts_until_it_is_silent(tmp_path):
    folder, cleared = Local(str(tmp_path)), []
    elsewhere = [f".{'0' * 16}.not-{os.uname().nodename}.draft", f".{'1' * 16}.draft"]
    for name in elsewhere:
        (tmp_path / name).touch()

    def chunks():
        cleared.append(folder.clear_drafts())
        for name in elsewhere:
            os.utime(tmp_path / name, (0, time.time() - 4000))
        cleared.append(folder.clear_drafts())
        yield b"whole"

    folder.write("file", chunks())
    assert (cleared, folder.listing()) == ([[], elsewhere], ["file"])


def test_a_file_that_is_removed_while_it_is_read_gives_a_store_error(store):
    chunks = store.read_file("files", "input")
    store.remove("files")
    with pytest.raises(dryas.StoreError, match="removed or changed while it was read"):
        list(chunks)


def test_racing_writers_succeed_or_get_an_error_that_says_so(store, tmp_path):
    acts = [
        *[lambda: store.add_files("files", tmp_path / "input", replace=True)] * 2,
        lambda: store.add_files("files", tmp_path / "input", replace=True, lease=0),
        lambda: store.remove("files"),
        lambda: store.renew("files", None),
        lambda: store.gc(grace=0),
        store.repair,
    ]

    def race(seed):
        errors = set()
        for act in random.Random(seed).choices(acts, k=60):
            try:
                act()
            except dryas.DryasError as error:
                errors.add(str(error))
        return errors

    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(4) as pool:
        errors = set().union(*pool.map(race, range(4)))
    causes = "another writer", "another process", "there is no dataset", "the lease of"
    assert [error for error in errors if not error.startswith(causes)] == []
    with suppress(FileNotFoundError):
        store.remove("files")
    store.add_files("files", tmp_path / "input")
    assert (store.verify(), hidden_files(tmp_path / "a" / "catalog")) == ([], [])
