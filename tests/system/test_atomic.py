"""Outputs on a disk, when writers are killed, race, or run out of room."""

import os
import signal
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import dryas
from dryas.system import atomic
from dryas.system.atomic import replacing, replacing_folder
from tests.needs import need
from tests.programs import eventually, output_of, run

# Kills itself just before its nth change to the file system. NFS cannot swap two folders.
KILLED_WRITER = """
    import itertools, os, sys
    from pathlib import Path
    import dryas.system.atomic as atomic, dryas.system.guardian.owner as guardian

    guardian._Guardian.tell = lambda *_: None  # as if it were killed too
    last, swaps, steps = int(sys.argv[1]), sys.argv[2] == "True", itertools.count()
    if not swaps:
        atomic._exchange = lambda *folders: False

    def kill(event, arguments):
        changes = "os.mkdir", "os.rename", "os.remove", "os.rmdir", "fcntl.flock"
        if event in changes and next(steps) == last:
            os.kill(os.getpid(), 9)

    sys.addaudithook(kill)
    with atomic.replacing_folder(Path("out")) as draft:
        for index in range(2):
            (draft / f"part-{index:05}.txt").write_text("new")
    with atomic.replacing([Path("a.txt")]) as (draft,):
        draft.write_text("new")
"""


@pytest.fixture(params=[True, False], ids=["swap", "two renames"])
def swaps(request, monkeypatch):
    if not request.param:
        monkeypatch.setattr(atomic, "_exchange", lambda *folders: False)
    return request.param


def fill(path, text, count):
    with replacing_folder(path) as draft:
        for index in range(count):
            (draft / f"part-{index:05}.txt").write_text(text)


def contents(folder):
    return [part.read_text() for part in folder.iterdir()]


@pytest.mark.parametrize("finder", ["reader", "failing writer"])
def test_a_kill_at_any_step_loses_nothing_and_is_cleared_up(tmp_path, swaps, finder):
    out, gaps, script = tmp_path / "out", 0, textwrap.dedent(KILLED_WRITER)
    for step in range(100):
        fill(out, "old", 3)
        (tmp_path / "a.txt").write_text("old")
        assert sorted(os.listdir(tmp_path)) == ["a.txt", "out"]
        done = run(sys.executable, "-c", script, step, swaps, cwd=tmp_path)
        if done.returncode == 0:
            break
        assert done.returncode == -signal.SIGKILL, done.stderr
        gaps += not out.exists()
        if finder == "reader":
            dryas.read_text(out / "*.txt")
        else:
            with pytest.raises(ZeroDivisionError), replacing([tmp_path / "other.txt"]):
                raise ZeroDivisionError
        assert contents(out) in (["old"] * 3, ["new"] * 2)
        assert (tmp_path / "a.txt").read_text() in ("old", "new")
    assert (contents(out), gaps) == (["new"] * 2, 0 if swaps and sys.platform == "linux" else 1)


def test_the_drafts_of_live_writers_are_kept(tmp_path):
    with replacing([tmp_path / "a.txt"]) as (file,), replacing_folder(tmp_path / "out") as folder:
        file.write_text("slow")
        (folder / "part-00000.txt").write_text("slow")
        script = "import dryas; [dryas.range(3).write_text(p) for p in ('a.txt', 'out')]"
        output_of(sys.executable, "-c", script, cwd=tmp_path)
        dryas.range(3).write_text(tmp_path / "a.txt")
    assert ((tmp_path / "a.txt").read_text(), contents(tmp_path / "out")) == ("slow", ["slow"])
    assert sorted(os.listdir(tmp_path)) == ["a.txt", "out"]


def test_a_draft_from_another_host_is_kept_until_it_is_long_idle(tmp_path):
    (draft := tmp_path / ".dryas-draft-elsewhere-0123456789ab").mkdir()
    (draft / "output.txt").touch()
    for stale in draft, draft / "output.txt":
        fill(tmp_path / "out", "", 1)
        assert draft.exists()
        os.utime(stale, (0, 0))
    fill(tmp_path / "out", "", 1)
    assert not draft.exists()


def test_racing_writers_all_succeed_and_one_is_left_whole(tmp_path, swaps):
    writers = range(1, 7)
    start = threading.Barrier(len(writers))

    def write(number):
        start.wait(60)
        for _ in range(15):
            fill(tmp_path / "out", str(number), number)
            with replacing([tmp_path / "a.txt"]) as (draft,):
                draft.write_text(str(number) * number)

    with ThreadPoolExecutor(len(writers)) as pool:
        list(pool.map(write, writers))
    assert contents(tmp_path / "out") in [[str(number)] * number for number in writers]
    assert (tmp_path / "a.txt").read_text() in [str(number) * number for number in writers]
    assert sorted(os.listdir(tmp_path)) == ["a.txt", "out"]


def test_a_place_that_is_taken_meanwhile_is_named(tmp_path):
    with (  # noqa: PT012
        pytest.raises(dryas.InputError, match=r"cannot write .*a\.txt \(Is a directory"),
        replacing([tmp_path / "a.txt"]) as (draft,),
    ):
        draft.touch()
        (tmp_path / "a.txt").mkdir()


def test_a_file_put_in_the_folder_during_the_run_is_not_lost(tmp_path):
    fill(tmp_path / "out", "old", 1)
    notes = tmp_path / "out" / "notes.md"
    with pytest.raises(dryas.InputError, match=r"notes\.md would be lost"):
        dryas.range(1).map(lambda _: notes.write_text("mine")).write_text(tmp_path / "out")
    assert sorted(contents(tmp_path / "out")) == ["mine", "old"]


def test_a_full_disk_is_named_and_keeps_the_earlier_output(tmp_path):
    script = """
        import errno, os, sys, tempfile, numpy as np, pytest, dryas
        from pathlib import Path
        from dryas.system.atomic import replacing

        def refused(name):
            check = lambda error: error.errno == errno.ENOSPC
            return pytest.raises(dryas.InputError, match=f"{name}.*free some space", check=check)

        os.chdir(sys.argv[1])
        values = np.random.default_rng(0).random(100_000)
        for kind in "text", "csv", "jsonl", "parquet", "npy":
            for name in "out", "a.x":
                getattr(dryas.range(1), f"write_{kind}")(name)
                before = {p: p.is_file() and p.read_bytes() for p in Path().rglob("*")}
                with refused(name):
                    getattr(dryas.from_numpy(values, partitions=2), f"write_{kind}")(name)
                assert before == {p: p.is_file() and p.read_bytes() for p in Path().rglob("*")}
        with refused("b.npy"), replacing([Path("b.npy")]) as (draft,):
            np.save(draft, values)
        tempfile.tempdir = os.getcwd()
        with refused("memory://a.txt"):
            dryas.from_numpy(values).write_text("memory://a.txt")
    """
    need("user namespaces")
    mounted = 'mount -t tmpfs -o size=256k none "$2" && exec "$0" -c "$1" "$2"'
    command = "sh", "-c", mounted, sys.executable, textwrap.dedent(script), tmp_path
    output_of("unshare", "--map-root-user", "--mount", *command, DRYAS_ENGINE="serial")


def test_a_draft_goes_even_if_ctrl_c_cuts_its_removal_short(tmp_path):
    source = """if True:
        import os, sys, dryas
        from dryas.system.atomic import replacing_folder
        from pathlib import Path
        with replacing_folder(Path("out")):
            sys.addaudithook(lambda event, _: event == "shutil.rmtree" and os.kill(os.getpid(), 2))
    """
    assert "KeyboardInterrupt" in run(sys.executable, "-c", source, cwd=tmp_path).stderr
    eventually(lambda: os.listdir(tmp_path) == ["out"], 20)
