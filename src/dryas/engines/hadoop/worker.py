"""The Python process behind a map or a reduce task.

Task n reads its orders from `task-n` in the job's folder, and commits `report-n`. Its values go
into the shuffle, or into `bundle-n`.
"""

import os
import pickle
import struct
import sys
from collections import defaultdict
from contextlib import suppress
from typing import Any

from dryas.engines.futures import bundles
from dryas.engines.hadoop.wire import File, Shuffled, Wire

_PIECE = 8 << 20  # bytes; a record of the shuffle must fit in the JVM's heap several times over


def serve() -> None:
    wire = Wire(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a task prints must not get into the pipe
    with suppress(EOFError, BrokenPipeError):
        while True:
            folder, _, number = wire.ask("task").decode().rpartition(" ")
            _run(wire, folder, int(number))
            sys.stdout.flush()
            wire.ask("done")


def _run(wire: Wire, folder: str, number: int) -> None:
    failed = wire.ask("file list", f"{folder}/failed").decode().split()
    if any(name.isdigit() and int(name) < number for name in failed):
        return  # the driver will raise that failure, and look no further
    arguments, feeds_shuffle = wire.load(f"{folder}/task-{number}")
    done = wire.ask("file list", folder).decode().split() if "again" in failed else []
    if f"report-{number}" in done and not feeds_shuffle:
        return  # an earlier attempt at the job has done it
    shuffled = _shuffled(wire) if any(isinstance(each, Shuffled) for each in arguments) else {}

    def opened(argument: Any) -> Any:
        if isinstance(argument, Shuffled):
            return bundles.Bundle.joined(pickle.loads(shuffled.pop(n)) for n in argument.producers)
        return wire.load(argument.path) if isinstance(argument, File) else argument

    result = bundles.compute(*map(opened, arguments))
    report, *outputs = result if isinstance(result, tuple) else [result]
    if report.failure is not None:
        wire.save(f"{folder}/failed/{number}", None)
    elif feeds_shuffle:
        for consumer, bundle in enumerate(outputs):
            pickled = memoryview(pickle.dumps(bundle, 5))
            for piece, start in enumerate(range(0, len(pickled), _PIECE)):
                wire.ask("emit", f"{consumer} {number} {piece}", pickled[start : start + _PIECE])
    elif outputs:
        wire.save(f"{folder}/bundle-{number}", outputs[0])
    wire.save(f"{folder}/report-{number}", report)


def _shuffled(wire: Wire) -> dict[int, bytearray]:
    shuffled: dict[int, bytearray] = defaultdict(bytearray)
    while key := wire.ask("next key"):
        shuffled[struct.unpack(">3i", key)[1]] += wire.ask("value")
    return shuffled
