"""Starts `function_peer` under PyPy or in Tuplex's environment, as one more contender."""

import os
import pickle
import select
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PEERS = {
    "pypy": shutil.which("pypy3"),
    "tuplex": shutil.which(Path(sys.prefix, "tuplex", "bin", "python")),
}
LONGEST_SECONDS = 60


def in_another_python(stack, peer, *arguments):
    command = [PEERS[peer], "-m", "benchmarks.function_peer", peer, *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    folder = stack.enter_context(tempfile.TemporaryDirectory())
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent.parent)}
    child = stack.enter_context(subprocess.Popen(command, cwd=folder, env=environment, **pipes))
    stack.callback(child.kill)

    def run():
        os.write(child.stdin.fileno(), b"\n")
        if not select.select([child.stdout], [], [], LONGEST_SECONDS)[0]:
            child.kill()
            raise TimeoutError
        return pickle.load(child.stdout)

    return run
