"""Runs whole programs, and watches the processes that they start."""

import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(sys.executable).parent
MPIEXEC = [BIN / "mpiexec", "-hosts", "127.0.0.1", "-launcher", "fork"]
OPEN_MPI = "libmpi.so.40"
IS_OPEN_MPI = os.environ.get("MPI4PY_LIBMPI") == OPEN_MPI  # as under `make test-openmpi`
if IS_OPEN_MPI:
    MPIEXEC = [
        "mpiexec.openmpi",
        "--allow-run-as-root",
        "--oversubscribe",
        "--bind-to",
        "none",
        "-q",
    ]


def run(*command, cwd=None, **environment):
    return subprocess.run(
        [str(part) for part in command],
        capture_output=True,
        text=True,
        cwd=cwd,
        env={**os.environ, **environment},
        timeout=880,
        check=False,
    )


def output_of(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def python(source, **options):
    return output_of(sys.executable, "-c", textwrap.dedent(source), **options)


def script(source, name="step"):
    """What the source defines when it runs as a script, but in this process."""
    exec(textwrap.dedent(source), names := {"__name__": "__main__"})
    return names[name] if name else names


def dryas_command(*arguments, **options):
    return run(BIN / "dryas", *arguments, **options)


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
