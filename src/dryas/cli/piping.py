"""Lets `-`, or a pipe, stand for an input file. Tasks read by position, so it is saved first."""

import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from dryas.system.scratch import Scratch

_INPUTS = ("points", "sequences", "graph", "items")


@contextmanager
def piped_inputs_saved(arguments: Namespace) -> Iterator[None]:
    scratch = Scratch()

    def saved(position: int, name: str) -> str:
        if name != "-" and not Path(name).is_fifo():
            return name
        path = os.path.join(scratch.path, f"pipe-{position}" if name != "-" else "stdin")
        with (
            nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as source,
            open(path, "ab") as file,
        ):
            shutil.copyfileobj(source, file)
        return path

    try:
        for key in vars(arguments).keys() & _INPUTS:
            setattr(arguments, key, [saved(*each) for each in enumerate(getattr(arguments, key))])
        yield
    finally:
        scratch.remove()
