"""Starts a benchmark's MPI part, with a rank for each core."""

import subprocess
import sys
from pathlib import Path

from dryas.system.cores import allotted_cores


def run_on_ranks(module, *arguments, ranks=None):
    """What rank 0 prints."""
    launch = [Path(sys.executable).with_name("mpiexec"), "-hosts", "127.0.0.1", "-launcher", "fork"]
    command = [*launch, "-n", ranks or allotted_cores(), sys.executable, "-m", module, *arguments]
    return subprocess.check_output(list(map(str, command)), text=True)
