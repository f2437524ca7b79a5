import os
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

import dryas
from dryas.apps import each
from tests.needs import need
from tests.programs import BIN, dryas_command, eventually, is_running
from tests.stored import checkpoints as stored


def shell(script):
    return ["sh", "-c", script, "sh", "{}"]


def visible(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in files if path.read_text()}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_emboss_runs_on_each_file(write, out):
    need("EMBOSS")
    write(">one\nATGGCCATTGTA\n", "in/one.fa")
    write(">two\nATGAAATGG\n", "in/two words.fa")
    write("", "in/empty.fa")
    done = dryas_command("each", "transeq {} {.}.pep -auto", out.with_name("in"), "-o", out)
    assert visible(out) == {
        "one.fa/one.pep": ">one_1\nMAIV\n",
        "two words.fa/two words.pep": ">two_1\nMKW\n",
    }
    assert done.returncode == 1
    assert "empty.fa: exited with status 1\n  Error: Unable to read sequence" in done.stderr
    assert "3 inputs: 2 done, 0 done before, 1 failed" in done.stderr


def test_what_is_written_beside_the_input_is_kept_and_the_input_is_safe(write, out):
    path = write("reads", "in/a.fa")
    write("quality", "in/a.fa.qual")
    each(shell('cat "$1" "$1.qual" > "$1.cap"; echo said; rm "$1"'), path, output=out)
    assert visible(out) == {"a.fa/a.fa.cap": "readsquality", "a.fa/stdout": "said\n"}
    assert visible(path.parent) == {"a.fa": "reads", "a.fa.qual": "quality"}


def test_a_rerun_does_only_what_is_missing_or_changed(write, out):
    paths = [write(text, name) for name, text in [("a", "ok"), ("b", "no"), ("c", "ok")]]
    first = each("grep ok", paths, output=out)
    assert (first.done, [failure.name for failure in first.failures]) == (["a", "c"], ["b"])
    assert sorted(os.listdir(out)) == ["a", "c"]

    paths[1].write_text("ok")
    paths[2].write_text("ok now")
    second = each("grep ok", paths, output=out)
    assert (second.done, second.skipped) == (["b", "c"], ["a"])
    assert each("grep -c ok", paths, output=out).skipped == []

    assert len(each("grep absent", paths, output=out).failures) == 3
    assert visible(out) == {f"{name}/stdout": "1\n" for name in "abc"}


def rewrite(path):
    """At the same size, and with the same time."""
    before = os.stat(path)
    Path(path).write_text(Path(path).read_text().replace("old", "new"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("changed", "again"),
    [
        ("work/a.qual", ["a"]),
        *((name, ["a", "b"]) for name in ("work/db/ref", "work/last.sh", "work/run", "up", "far")),
    ],
)
def test_a_rerun_follows_every_file_that_a_run_is_given(
    write, out, tmp_path, monkeypatch, changed, again
):
    for name in "work/a", "work/b", "work/a.qual", "work/db/ref", "up", "far":
        write("old\n", name)
    write("echo old", "work/last.sh")
    write('#!/bin/sh\necho old; cat "$1"* "${2#*=}" "$3" "$4"; sh "$5"', "work/run").chmod(0o755)
    monkeypatch.chdir(tmp_path / "work")
    command = ["./run", "{}", "--ref=db/ref", "../up", tmp_path / "far", "last.sh"]
    assert each(command, ["a", "b"], output=out).done == ["a", "b"]
    (tmp_path / changed).touch()
    assert each(command, ["a", "b"], output=out).done == []
    rewrite(tmp_path / changed)
    assert each(command, ["a", "b"], output=out).done == again
    assert visible(out)["a/stdout"].count("new") == 1


def test_a_file_that_appears_beside_the_input_or_goes_is_a_change(write, out):
    path = write("", "in/a")
    each(shell("ls"), path, output=out)
    beside = write("", "in/a.qual")
    assert each(shell("ls"), path, output=out).done == ["a"]
    beside.unlink()
    assert each(shell("ls"), path, output=out).done == ["a"]


def test_a_run_during_which_a_file_changed_is_not_trusted(write, out):
    path, reference = write("", "a"), write("old", "ref")
    command = ["sh", "-c", 'printf changed > "$1"; cat "$1"', "{}", reference]
    each(command, path, output=out)
    reference.write_text("old")
    assert each(command, path, output=out).done == ["a"]


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("is_changed", [False, True])
def test_a_stored_record_of_a_run_opens(tmp_path, monkeypatch, version, is_changed):
    monkeypatch.chdir(stored.copy_of(version, tmp_path))
    os.utime("each/lines.txt/.dryas-each.json")  # as if the run had just ended
    time.sleep(0.02)
    if is_changed:
        Path("inputs/rows.csv").write_text("other")
    assert stored.each().skipped == ([] if is_changed else ["lines.txt"])
    os.utime("inputs/rows.csv")
    assert stored.each().skipped == ["lines.txt"]


@pytest.mark.parametrize(("retries", "done"), [(1, []), (2, ["a"])])
def test_each_retry_starts_afresh(write, out, tmp_path, retries, done):
    script = f"ls; touch left; echo >> {tmp_path}/tries; test $(wc -l < {tmp_path}/tries) = 3"
    assert each(shell(script), write("", "a"), output=out, retries=retries).done == done
    assert visible(out) == {f"{name}/stdout": "a\n" for name in done}


def test_a_timeout_ends_the_program_and_its_children(write, out):
    result = each(shell("sleep 600 & echo $! >&2; wait"), write("", "a"), output=out, timeout=1)
    (failure,) = result.failures
    assert failure.reason == "timed out after 1 s"
    child = int(failure.stderr)
    eventually(lambda: not psutil.pid_exists(child) or not is_running(psutil.Process(child)))


@pytest.mark.parametrize("name", ["$(touch x); y", "-n", 'it\'s "{}" *', "é"])
def test_a_name_is_an_argument(write, out, name):
    each("cat {}", write("content", name), output=out)
    assert visible(out) == {f"{name}/stdout": "content"}


def test_equal_names_keep_their_folders(write, out):
    each("cat", [write(name, f"{name}/reads.fa") for name in "ab"], output=out)
    assert visible(out) == {"a/reads.fa/stdout": "a", "b/reads.fa/stdout": "b"}


def test_files_that_the_command_names_are_found(write, out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("first ", "db/head.txt")
    each("cat db/head.txt {}", write("second", "a"), output="out")
    assert visible(out) == {"a/stdout": "first second"}


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("cat {} > x", {}, "no shell runs"),
        ("sh -c 'cat {}'", {}, "not safe inside"),
        ("no-such-program {}", {}, "no program"),
        ("cat 'open", {}, "cannot be read"),
        ("", {}, "empty"),
        ("cat", {"retries": -1}, "0 or more"),
        ("cat", {"timeout": 0}, "above 0"),
    ],
)
def test_a_bad_request_is_refused(write, out, command, options, message):
    with pytest.raises(dryas.InputError, match=message):
        each(command, write("", "a; b"), output=out, **options)
    assert not out.exists()


def test_a_users_own_files_are_never_replaced(write, tmp_path):
    with pytest.raises(dryas.InputError, match="in the way"):
        each("cat", write("mine", "a"), output=tmp_path)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_program_outlives_a_stopped_run(write, out, stop):
    paths = [write("", name) for name in "abc"]
    command = [BIN / "dryas", "each", "sh -c 'sleep 600; true' {}", *paths, "-o", out]
    with subprocess.Popen([*command, "--workers", "2"]) as run:
        eventually(lambda: len(psutil.Process(run.pid).children(recursive=True)) == 4)
        programs = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(stop)
    eventually(lambda: not any(map(is_running, programs)))
    each("cat", paths, output=out)
    assert sorted(os.listdir(out)) == ["a", "b", "c"]
