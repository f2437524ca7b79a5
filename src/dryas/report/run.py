"""A run as its event log tells it. Times are seconds from its start."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from dryas.errors import InputError, MissingFileError
from dryas.system.workload import IN_A_LOOP, IN_ARRAYS

VERSION = 3  # of the log's format
_MOST_REASONS = 3


class LoggedTask(NamedTuple):
    stage: int
    partitions: int
    worker: str
    started: float
    ended: float
    records: int
    nbytes: int
    cpu: float
    spilled: int
    peak_memory: int
    slowest_seconds: float
    slowest_partition: int
    slowest_records: int
    reading: float = 0  # these two since version 3
    compiling: float = 0


def busy_seconds(tasks: Iterable[LoggedTask]) -> float:
    """For how long at least one of them was running."""
    total = covered = 0.0
    for started, ended in sorted((task.started, task.ended) for task in tasks):
        total += max(0, ended - max(started, covered))
        covered = max(covered, ended)
    return total


@dataclass
class Lambda:
    label: str
    foreseen: str | None  # why Python ran it, if no count says otherwise
    source: str
    compiled: int = 0  # records that machine code ran
    in_arrays: int = 0  # and that operations over columns did
    in_a_loop: int = 0  # that entered a fused loop, ahead of a filter or a `flat_map` before it
    fallen: Counter[str] = field(default_factory=Counter)  # that Python did, by reason

    def count(self, reason: str, records: int) -> None:
        if not reason:
            self.compiled += records
        elif reason == IN_ARRAYS:
            self.in_arrays += records
        elif reason == IN_A_LOOP:
            self.in_a_loop += records
        else:
            self.fallen[reason] += records

    @property
    def obstacle(self) -> str | None:
        """None if it was compiled."""
        if self.compiled or self.in_arrays or self.in_a_loop:
            return None
        return self.fallen.most_common(1)[0][0] if self.fallen else self.foreseen

    @property
    def verdict(self) -> str:
        if self.obstacle:
            return f"Python ({self.obstacle})"
        reasons = [
            f"{count:,} fell back to Python ({reason})" if count else f"then Python ({reason})"
            for reason, count in self.fallen.most_common(_MOST_REASONS)
        ]
        records = self.compiled + self.in_arrays
        counted = f"compiled for {records:,} records" if records else "compiled"
        if self.in_a_loop:
            counted = "compiled, in one loop with the functions before it"
        return "; ".join([counted, *reasons])


@dataclass
class LoggedStage:
    """All the stages of one name, such as those of a loop's rounds."""

    number: int
    name: str
    releases_gil: bool
    lambdas: list[Lambda]
    widest: int = 0  # the most partitions that it has had at once, if the log says
    inputs: dict[int, str] = field(default_factory=dict)  # the kind of each edge, by its source
    tasks: list[LoggedTask] = field(default_factory=list)
    spilled: int = 0

    @property
    def seconds(self) -> float:
        return sum(task.ended - task.started for task in self.tasks)

    def total(self, name: str) -> Any:
        return sum(getattr(task, name) for task in self.tasks)


class Repeat(NamedTuple):
    time: float
    stage: int
    partition: int
    cause: str


class Round(NamedTuple):
    seconds: float
    change: float | None


@dataclass
class Run:
    about: dict[str, Any]
    workers: int = 1
    seconds: float = 0
    failure: str | None = "The log ends here: the run was killed, or is still going."
    driver_memory: int = 0
    stages: dict[int, LoggedStage] = field(default_factory=dict)
    tasks: list[LoggedTask] = field(default_factory=list)
    jobs: list[tuple[float, float]] = field(default_factory=list)  # spans in which any was running
    repeats: list[Repeat] = field(default_factory=list)
    spills: list[tuple[float, int]] = field(default_factory=list)
    loops: list[list[Round]] = field(default_factory=list)

    def longest_stages(self, most: int) -> list[LoggedStage]:
        """In the order in which they first ran."""
        longest = sorted(self.stages.values(), key=lambda stage: -stage.seconds)[:most]
        return sorted(longest, key=lambda stage: stage.number)


def read_log(path: Path) -> Run:
    try:
        head, *lines = path.read_bytes().splitlines() or [b""]
    except OSError as error:
        raise MissingFileError(f"cannot read {path} ({error.strerror}); check the path") from None
    try:
        about = json.loads(head)
        is_newer = (version := {about["format"]: about["version"]}["dryas events"]) > VERSION
    except (ValueError, LookupError, TypeError):
        raise InputError(
            f"{path} is not an event log; give the .events.jsonl file that --report writes"
        ) from None
    if is_newer:
        raise InputError(f"{path} has format version {version}; upgrade dryas")
    reader = _LogReader(Run(about))
    for number, line in enumerate(lines, 2):
        try:
            if line.strip():
                reader.add(*json.loads(line))
        except (ValueError, LookupError, TypeError):
            if number <= len(lines):  # a killed run may leave half of a last line
                raise InputError(f"{path}, line {number} is damaged; delete that line") from None
    return reader.finished()


class _LogReader:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._jobs: list[float] = []
        self._loops: list[tuple[list[Round], float]] = []

    def add(self, kind: str, *items: Any) -> None:
        run = self._run
        match kind, items:
            case "task", (stage, partitions, worker, started, ended, *rest):
                if stage is not None:
                    span = self._at(started), self._at(ended)
                    task = LoggedTask(stage, partitions, worker, *span, *rest)
                    run.stages[stage].tasks.append(task)
                    run.tasks.append(task)
                    if task.spilled:
                        self.add("spill", ended, stage, task.spilled)
            case "stage", (number, name, releases_gil, functions):
                lambdas = [Lambda(*each) for each in functions]
                run.stages[number] = LoggedStage(number, name, releases_gil, lambdas)
            case "width", (stage, partitions):
                run.stages[stage].widest = partitions
            case "function", (stage, label, reason, count):
                lambdas = [] if stage is None else run.stages[stage].lambdas
                for each in [each for each in lambdas if each.label == label][:1]:
                    each.count(reason, count)
            case "edge", (source, target, edge):
                run.stages[target].inputs[source] = edge
            case "job", (time,):
                self._jobs.append(self._at(time))
            case "job end", (time,):
                started = self._jobs.pop()
                run.jobs += [(started, self._at(time))] * (not self._jobs)
            case "repeat", (time, *rest):
                run.repeats.append(Repeat(self._at(time), *rest))
            case "spill", (time, stage, nbytes):
                run.stages[stage].spilled += nbytes
                run.spills.append((self._at(time), nbytes))
            case "loop", (time,):
                run.loops.append([])
                self._loops.append((run.loops[-1], self._at(time)))
            case "round", (time, _, change):
                rounds, last = self._loops.pop()
                rounds.append(Round(self._at(time) - last, change))
                self._loops.append((rounds, self._at(time)))
            case "loop end", _:
                self._loops.pop()
            case "workers", (workers,):
                run.workers = int(workers)
            case "end", (time, run_memory, failure):
                self._at(time)
                run.driver_memory, run.failure = run_memory, failure
            case _:
                raise ValueError(kind)

    def finished(self) -> Run:
        run = self._run
        run.jobs += [(started, run.seconds) for started in self._jobs[:1]]
        run.workers, run.seconds = max(1, run.workers), max(run.seconds, 1e-3)
        return run

    def _at(self, time: float) -> float:
        """A worker's clock may be a little behind."""
        moment: float = max(0.0, time - self._run.about["time"])
        self._run.seconds = max(self._run.seconds, moment)
        return moment
