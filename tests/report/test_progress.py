import os
import pty
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import pytest

import dryas
from dryas.report import progress
from dryas.runtime.engine import Settings
from dryas.runtime.events import TaskFinished
from dryas.sessions.session import Session, chosen_session
from tests.programs import run

JOB = "dryas.range(20).map(lambda x: time.sleep(0.1)).count()"
LOOP = "dryas.iterate(lambda n: time.sleep(0.1) or dryas.range(2).sum(), 0, max_rounds=12)"


def on_a_terminal(source):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-c", f"import dryas, time; {source}"]
    with subprocess.Popen(command, stderr=terminal, env={**os.environ, "TERM": "xterm"}):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    return shown.decode()


@pytest.mark.parametrize(
    ("source", "words"), [(JOB, ["/20", "partitions"]), (LOOP, ["/12", "rounds"])]
)
def test_slow_work_shows_a_bar_on_a_terminal_only(source, words):
    shown = on_a_terminal(source)
    assert all(word in shown for word in words)
    assert run(sys.executable, "-c", f"import dryas, time; {source}").stderr == ""


def test_the_bar_counts_each_record_of_a_file_once_and_no_others(write, monkeypatch):
    shown = []
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_REDRAW_SECONDS", 0)
    display = SimpleNamespace(show=lambda *state: shown.append(state[-1]), hide=list)
    monkeypatch.setattr(progress, "progress_bar", lambda: progress.ProgressBar(lambda: display))
    with dryas.engine("serial"):
        dryas.read_text(write("a\nb\n" * 50), partitions=2).group_by(len).map(list).count()
        assert shown[-1] == "partitions, 100 records read"
        dryas.from_iterable([["a block", "of work"]] * 3).count()
        assert shown[-1] == "partitions"


@pytest.mark.parametrize("options", [{}, {"isolate": True}])
def test_tasks_report_their_times_records_and_bytes(write, options):
    events = []
    session = Session("local", Settings(workers=2, emit=events.append), options)
    token = chosen_session.set(session)
    try:
        dryas.from_numpy([1.0] * 100, partitions=5).map(abs).sum()
        dryas.read_text(write("abc\n" * 50), partitions=2).count()
    finally:
        chosen_session.reset(token)
        session.close()
    tasks = [event for event in events if isinstance(event, TaskFinished)]
    assert all(task.started <= task.ended for task in tasks)
    totals = [
        sum(getattr(task, name) for task in tasks) for name in ("partitions", "records", "nbytes")
    ]
    assert totals == [7, 150, 1000]
