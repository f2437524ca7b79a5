"""Writes a run's events to a log as they come, and its page when it ends.

The log is JSON Lines: a header, and then an array for each event, whose first item names its kind.
"""

import dataclasses
import json
import linecache
import os
import sys
import threading
import time
import traceback
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from dryas.errors import InputError, warn
from dryas.report.page import write_page
from dryas.report.run import VERSION
from dryas.runtime import events
from dryas.runtime.job import Given, Handle, Stage
from dryas.system.atomic import check_writable
from dryas.system.memory import peak_memory
from dryas.system.workload import UNTRIED
from dryas.version import __version__

_FLUSH_SECONDS = 1
_SAMPLE = 256  # numbers from each array in a loop's state


class Recorder(AbstractContextManager["Recorder"]):
    def __init__(self, page: Path, engine: str) -> None:
        if page.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"cannot write a report to {page}; end its name in .html")
        self._page, self._log = page.absolute(), page.absolute().with_suffix(".events.jsonl")
        check_writable([self._page, self._log])
        self._file = self._log.open("w", encoding="utf-8")
        self._rows: deque[Any] = deque()
        self._stages: dict[str, int] = {}
        self._widest = Counter[str]()
        self._links: set[tuple[str, str]] = set()
        self._samples: list[Any] = []  # of each running loop's last state
        self._ended = threading.Event()
        about = {"dryas": __version__, "engine": engine, "program": _program(), "time": time.time()}
        self._rows.append({"format": "dryas events", "version": VERSION, **about})
        self._flush()
        self._writer = threading.Thread(target=self._keep_flushing, name="dryas", daemon=True)
        self._writer.start()

    def __call__(self, event: events.Event) -> None:
        add = self._rows.append
        match event:
            case events.TaskFinished():
                stage_number = self._stages.get(event.stage)
                facts = event[1 : event._fields.index("slowest")]
                add(("task", stage_number, *facts, *event.slowest, event.reading, event.compiling))
                self._rows.extend(("function", stage_number, *each) for each in event.functions)
            case events.JobStarted():
                for stage in event.job.stages():
                    self._note(stage)
                add(("job", time.time()))
            case events.JobEnded():
                add(("job end", time.time()))
            case events.TaskRepeated():
                stage_number, first = self._stages.get(event.stage), event.partitions.start
                add(("repeat", time.time(), stage_number, first, event.cause))
            case events.Spilled():
                add(("spill", time.time(), self._stages.get(event.stage), event.nbytes))
            case events.LoopStarted():
                self._samples.append(None)
                add(("loop", time.time()))
            case events.RoundFinished():
                add(("round", time.time(), event.rounds, self._change(event.state)))
            case events.LoopEnded():
                self._samples.pop()
                add(("loop end", time.time()))

    def started(self, workers: int) -> None:
        self._rows.append(("workers", workers))

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        is_success = error is None or (isinstance(error, SystemExit) and not error.code)
        failure = None if is_success else "".join(traceback.format_exception_only(error)).strip()
        self._rows.append(("end", time.time(), peak_memory(), failure))
        self._ended.set()
        self._writer.join()
        try:
            with self._file:
                self._flush()
            write_page(self._log, self._page)
        except OSError as trouble:  # which must not hide the run's own result
            warn(f"cannot write the report {self._page} ({trouble.strerror})")

    def _note(self, stage: Stage) -> None:
        if stage.name not in self._stages:
            number = self._stages[stage.name] = len(self._stages)
            lambdas = [
                (label, obstacle or UNTRIED, _source_line(function))
                for label, function, obstacle in getattr(stage.function, "lambdas", tuple)()
            ]
            self._rows.append(("stage", number, stage.name, stage.releases_gil, lambdas))
        if stage.partitions > self._widest[stage.name]:
            self._widest[stage.name] = stage.partitions
            self._rows.append(("width", self._stages[stage.name], stage.partitions))
        for edge in stage.edges:
            if not isinstance(source := edge.source, Given):
                name = source.made_by if isinstance(source, Handle) else source.name
                if (name, stage.name) not in self._links and name in self._stages:
                    self._links.add((name, stage.name))
                    kind = "cached" if isinstance(source, Handle) else type(edge).__name__.lower()
                    self._rows.append(("edge", self._stages[name], self._stages[stage.name], kind))

    def _change(self, state: Any) -> float | None:
        """Of a sample of the state's numbers, relative to their size."""
        old, new = self._samples[-1], np.concatenate([(), *islice(_numbers(state), 16)])
        self._samples[-1] = new
        if old is None or len(old) != len(new) or not len(new):
            return None
        with np.errstate(all="ignore"):
            change = float(np.abs(new - old).sum() / np.abs(new).sum())
        return change if change < np.inf else None

    def _keep_flushing(self) -> None:
        with suppress(OSError):
            while not self._ended.wait(_FLUSH_SECONDS):
                self._flush()

    def _flush(self) -> None:
        rows = [self._rows.popleft() for _ in range(len(self._rows))]
        self._file.writelines(f"{json.dumps(row)}\n" for row in rows)
        self._file.flush()


def _program() -> str:
    """Without its arguments, which may hold a password."""
    name, *rest = map(os.path.basename, sys.argv or [""])
    words = [*rest[:1], *(each for each in rest if each.endswith(".py"))][:2]
    return " ".join([name, *words]) if name == "dryas" else name


def _numbers(state: Any, depth: int = 3) -> Iterator[Any]:
    if isinstance(state, float | np.floating) or (isinstance(state, int) and abs(state) < 1e300):
        yield [float(state)]
    elif isinstance(state, np.ndarray) and state.dtype.kind in "fiu":
        yield np.asarray(state).flat[:: state.size // _SAMPLE + 1]
    elif depth:
        if dataclasses.is_dataclass(state):
            state = [getattr(state, each.name, None) for each in dataclasses.fields(state)]
        if isinstance(state, tuple | list | dict):
            for member in islice(state.values() if isinstance(state, dict) else state, 16):
                yield from _numbers(member, depth - 1)


def _source_line(function: Any) -> str:
    while isinstance(function, partial):
        function = function.func
    code = getattr(function, "__code__", None)
    return linecache.getline(code.co_filename, code.co_firstlineno).strip()[:200] if code else ""
