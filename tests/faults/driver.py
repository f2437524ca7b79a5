"""A driver that keeps its engine open and runs one scenario after another, until it is killed."""

import faulthandler
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from contextlib import suppress
from multiprocessing.connection import Client, Listener
from pathlib import Path
from typing import NamedTuple

import psutil

import dryas
from dryas.runtime import stragglers
from dryas.runtime.engine import Settings
from dryas.runtime.events import TaskFinished
from dryas.sessions.scopes import Scope, open_session
from dryas.system.workload import IN_A_LOOP, IN_ARRAYS
from tests.faults.scenarios import SCENARIOS
from tests.programs import MPIEXEC, eventually, is_running

_HANG_SECONDS = 240
# A new driver is forked from a process that has imported these, since many are killed.
forks = multiprocessing.get_context("forkserver")
PRELOADED = """
    dryas.api dryas.compiler.cache pandas pyarrow.compute pyarrow.parquet
    tests.faults.trial tests.minio
""".split()


class Outcome(NamedTuple):
    error: type | None
    traceback: str
    compiled: Counter  # records that machine code ran, by function
    fallen: Counter  # and those that it left to Python


def serve(folder, engine, options):
    os.environ["TMPDIR"] = tempfile.tempdir = folder  # which also marks each process of its own
    log = os.open(f"{folder}/log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    for stream in 1, 2:
        os.dup2(log, stream)
    faulthandler.register(signal.SIGUSR1)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    warnings.simplefilter("ignore", dryas.DryasWarning)
    stragglers.LEAST_SECONDS = 0.1
    events = []
    try:
        scope = Scope(open_session(engine, Settings(workers=2), options, events.append))
    except Exception:
        Client(f"{folder}/orders").send(traceback.format_exc())
        raise
    scope.begin_block()
    try:
        with Client(f"{folder}/orders") as harness:
            harness.send(os.getpid())
            for order in iter(harness.recv, None):
                harness.send(_outcome(events, *order))
    finally:
        scope.end_block(sys.exception())


def _outcome(events, name, place, poison):
    os.environ["DRYAS_COMPILE"] = "always" if SCENARIOS[name].is_compiled else ""
    outcome = Outcome(None, "", Counter(), Counter())
    try:
        SCENARIOS[name].run(place, poison)
    except Exception as error:
        outcome = outcome._replace(error=type(error), traceback=traceback.format_exc())
    for task in [each for each in events if isinstance(each, TaskFinished)]:
        for label, reason, count in task.functions:
            if reason != IN_ARRAYS:
                (outcome.compiled if reason in ("", IN_A_LOOP) else outcome.fallen)[label] += count
    events.clear()
    return outcome


class Driver:
    """The harness's side."""

    def __init__(self, engine, options):
        self.folder = Path(tempfile.mkdtemp(dir=os.environ["FAULTS_FOLDER"]))
        with Listener(f"{self.folder}/orders") as listener:
            if engine == "mpi":
                command = [*MPIEXEC, "-n", "2", sys.executable, "-c", _ON_MPI, self.folder]
                quiet = dict.fromkeys(["stdin", "stdout"], subprocess.DEVNULL)
                self._reap = subprocess.Popen(command, **quiet).wait
            else:
                child = forks.Process(target=serve, args=(str(self.folder), engine, options))
                child.start()
                self._reap = child.join
            self._line = listener.accept()
        pid = self._line.recv()
        assert isinstance(pid, int), f"the engine did not start:\n{pid}"
        self.process = psutil.Process(pid)
        self._known, self._is_idle = {self.process}, True

    def run(self, *order):
        """None if the driver has died."""
        self._is_idle = False
        self._line.send(order)
        if not self._line.poll(_HANG_SECONDS):
            self.process.send_signal(signal.SIGUSR1)  # to log where its threads are
            time.sleep(1)
            self.process.kill()
            raise AssertionError("it hangs")
        self._is_idle = True
        with suppress(EOFError, ConnectionError):
            return self._line.recv()

    def has_answered(self):
        return self._is_idle or self._line.poll()

    def note_children(self):
        with suppress(psutil.Error):
            self._known.update(self.process.children(recursive=True))

    def family(self):
        """All that it has started, even if that has lost its parent."""
        self.note_children()
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("TMPDIR") == str(self.folder):
                    self._known.add(process)
        return list(filter(is_running, self._known))

    def end(self):
        """Dead or alive, it must leave no process and no temporary file."""
        with suppress(OSError):
            self._line.send(None)
        try:
            eventually(lambda: not any(map(is_running, self._known)), _HANG_SECONDS)
            eventually(lambda: not self.family(), _HANG_SECONDS)
        finally:
            for process in self.family():
                process.kill()
            self._line.close()
            self._reap()
        left = set(self.folder.glob("*dryas*")) - set(self.folder.glob("dryas-kernels-*"))
        assert not left, f"it left {left}"

    def said(self):
        return (self.folder / "log").read_text()[-6000:]


_ON_MPI = f"import sys, {__name__}; {__name__}.serve(sys.argv[1], 'mpi', {{}})"
