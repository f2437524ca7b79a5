"""Runs each stage as a MapReduce job.

A stage that reads exchanges is a job's reduce, and their producers are its maps. Any other stage is
a job of maps alone. Every other edge is files.
"""

import base64
import itertools
import os
import shutil
import sys
import threading
import weakref
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from dryas.engines.futures.bundles import TaskReport
from dryas.engines.futures.task_graph import (
    Bucket,
    Sent,
    Spread,
    bytes_read,
    cut_evenly,
    runs_of_input,
    task_arguments,
)
from dryas.engines.hadoop import launcher
from dryas.engines.hadoop.client import Client
from dryas.engines.hadoop.properties import given_properties, size_container
from dryas.engines.hadoop.wire import File, Shuffled
from dryas.errors import PACKAGE_FOLDER, EngineError
from dryas.runtime.engine import Capabilities, Settings, task_memory
from dryas.runtime.events import TaskRepeated
from dryas.runtime.job import Exchange, Handle, Job, Narrow, Output, Stage
from dryas.runtime.program import current_program
from dryas.runtime.shipping import Packed
from dryas.runtime.walk import walk
from dryas.system.blas import SINGLE_THREADED_ENVIRONMENT
from dryas.system.cores import allotted_cores
from dryas.system.scratch import Scratch, sweep_abandoned

_ATTEMPTS = 3  # of a job, since LocalJobRunner does not try a task again
_SITE_WORKERS = 64
_LONGEST_RUN = 64  # partitions, whose values a task holds at once
_BOOT = "import sys; sys.path += sys.argv[1:]; import dryas.engines.hadoop.worker as w; w.serve()"


class _Folder:
    """A job's files, which go when nothing refers to them."""

    def __init__(self, path: str, garbage: list[str]) -> None:
        self.path = path
        weakref.finalize(self, garbage.append, path).atexit = False


@dataclass(frozen=True)
class _Files(Spread):
    folder: _Folder


class _Work(NamedTuple):
    """A stage with what its edges read. One that feeds an exchange waits so for its consumer."""

    stage: Stage
    sources: list[Any]


class _Task(NamedTuple):
    work: _Work
    run: range
    consumer_runs: list[range] | None  # as in `Assignment`


class HadoopEngine:
    """On a site, `folder` is for files in the making, and `python` is the workers' interpreter.

    `properties` are Hadoop's own, such as `mapreduce.job.queuename`.
    """

    capabilities = Capabilities(
        other_processes=True,
        keeps_data_resident=True,
        survives_worker_loss=True,
        spans_machines=True,
    )

    def __init__(
        self,
        settings: Settings,
        *,
        folder: str = ".dryas",
        python: str = sys.executable,
        properties: Mapping[str, object] | Iterable[str] | None = None,
    ) -> None:
        given = given_properties(properties)
        self._name = given.get("mapreduce.job.name", "dryas")
        self._one_job = threading.Lock()
        hadoop = shutil.which("hadoop")
        self.workers = settings.workers or (_SITE_WORKERS if hadoop else allotted_cores())
        self._emit, self._serials = settings.emit, itertools.count()
        self._memory = settings.memory
        self._garbage: list[str] = []
        limits = (f"{key}={value}" for key, value in SINGLE_THREADED_ENVIRONMENT.items())
        home = os.path.dirname(os.path.dirname(PACKAGE_FOLDER))
        self._python = "\0".join(["env", *limits, python, "-c", _BOOT, home])
        with ExitStack() as started:
            self._leftovers = None
            if hadoop:
                command = launcher.on_site(hadoop)
            else:
                sweep_abandoned()
                started.callback((scratch := Scratch()).remove)
                command, folder = launcher.on_this_machine(scratch.path, self.workers), scratch.path
                self._leftovers = f"{folder}/hadoop/mapred"  # LocalJobRunner keeps maps' outputs
            self._client = Client(command, is_on_site=bool(hadoop))
            started.callback(self._client.close)
            self._client.wait_until_ready()
            self._client.configure(given)
            self._sizes: dict[str, str] = {}
            if hadoop:
                maps, reduces = (size_container(s, self._client.chosen) for s in ("map", "reduce"))
                self._sizes = maps.properties | reduces.properties
                self.memory_for_a_task = min(maps.for_data, reduces.for_data)
                self.workers_on_a_machine = 1  # each has a container to itself
            self._root = self._client.ask("own", f"{folder}/{os.urandom(8).hex()}").decode()
            self._started = started.pop_all()

    def stream(self, job: Job) -> Generator[Any, None, None]:
        work = _Work(job.result, walk(job, list, self._hold))
        in_waves = job.lazy and not _reads_shuffle(work.stage)
        for wave in self._growing_waves(work.stage.partitions) if in_waves else [self._runs(work)]:
            for report in self._execute(work, wave, None, self._new_folder()):
                yield from report.values.open(writable=True)

    def keep(self, job: Job) -> Handle:
        return Handle(self._in_files(_Work(job.result, walk(job, list, self._hold))))

    def close(self) -> None:
        with self._started, suppress(EngineError):
            self._client.ask("file delete", self._root)

    def _hold(self, stage: Stage, sources: list[Any]) -> Any:
        if not stage.splits:
            return self._in_files(_Work(stage, sources))
        if not _reads_shuffle(stage):
            return _Work(stage, sources)
        # A reduce cannot feed a shuffle, so the next job's maps pass its shares on.
        files = self._in_files(_Work(replace(stage, splits=0), sources))
        edges = (Narrow(Handle(files)),)
        return _Work(Stage("shuffle", stage.partitions, _pass_on, edges), [files])

    def _in_files(self, work: _Work) -> _Files:
        folder, runs = self._new_folder(), self._runs(work)
        first = sum(len(self._runs(each)) for each in work.sources if isinstance(each, _Work))
        sizes = [report.sizes[0] for report in self._execute(work, runs, [], folder)]
        paths = [File(f"{folder.path}/bundle-{first + task}") for task in range(len(runs))]
        return _Files(runs, paths, sizes, folder)

    def _execute(
        self, work: _Work, runs: list[range], kept: list[range] | None, folder: _Folder
    ) -> Iterator[TaskReport]:
        """The reports of the stage's own tasks, once the job has ended."""
        maps: list[_Task] = []
        sources = list(work.sources)
        for edge, producer in enumerate(sources):
            if isinstance(producer, _Work):
                own = self._runs(producer)
                shuffled = Shuffled(range(len(maps), len(maps) + len(own)))
                sources[edge] = Sent([Bucket(run, [shuffled], []) for run in runs])
                maps += (_Task(producer, run, runs) for run in own)
        tasks = [*maps, *(_Task(_Work(work.stage, sources), run, kept) for run in runs)]
        self._write_orders(tasks, folder.path)
        self._run_job(tasks, len(runs) if maps else 0, folder.path)
        for number, task in enumerate(tasks):
            report: TaskReport = self._client.load(f"{folder.path}/report-{number}")
            self._emit(report.event._replace(stage=task.work.stage.name))
            if number >= len(maps):
                yield report
            if report.failure is not None:
                raise report.failure.open()

    def _write_orders(self, tasks: list[_Task], folder: str) -> None:
        program = File(f"{folder}/program")
        functions: dict[Stage, File] = {}
        for number, ((stage, sources), run, consumer_runs) in enumerate(tasks):
            functions.setdefault(stage, File(f"{folder}/function-{len(functions)}"))
            task = task_arguments(stage, sources, run, consumer_runs, min(len(tasks), self.workers))
            arguments = [program, functions[stage], *task]
            self._client.save(f"{folder}/task-{number}", (arguments, bool(consumer_runs)))
        for stage, file in functions.items():  # after the records, whose state they carry
            self._client.save(file.path, Packed.of(stage.function))
        self._client.save(program.path, Packed.of(current_program()))

    def _run_job(self, tasks: list[_Task], reduces: int, folder: str) -> None:
        stage = tasks[-1].work.stage
        settings: dict[str, object] = {
            **self._sizes,
            "dryas.python": base64.b64encode(self._python.encode()).decode(),
            "dryas.folder": folder,
            "dryas.maps": len(tasks) - reduces,
            "mapreduce.job.reduces": reduces,
        }
        if any(task.work.stage.has_effects for task in tasks):
            settings |= {f"mapreduce.{side}.speculative": "false" for side in ("map", "reduce")}
        for attempt in range(_ATTEMPTS):
            if attempt:
                self._client.save(f"{folder}/failed/again", None)
                self._emit(TaskRepeated(stage.name, range(stage.partitions), "lost"))
            with self._one_job:
                if (fault := self._client.run(self._name, settings)) is None:
                    if reduces and self._leftovers:
                        self._client.ask("file delete", self._leftovers)
                    return
        raise EngineError(
            f"Hadoop's job for {stage.name} failed {_ATTEMPTS} times; in the last, {fault}. Look "
            "for a crash in native code, or a lack of memory"
        )

    def _runs(self, work: _Work) -> list[range]:
        stage, sources = work
        aligned = [] if _reads_shuffle(stage) else runs_of_input(stage, sources)
        return aligned or self._even_runs(range(stage.partitions), _expected_bytes(work))

    def _even_runs(self, partitions: range, nbytes: int = 0) -> list[range]:
        for_memory = -(-nbytes // task_memory(self, self._memory))
        return cut_evenly(
            partitions, max(self.workers, len(partitions) // _LONGEST_RUN, for_memory)
        )

    def _growing_waves(self, partitions: int) -> Iterator[list[range]]:
        start, length = 0, 2 * self.workers
        while start < partitions:
            wave = range(start, min(start + length, partitions))
            yield self._even_runs(wave)
            start, length = wave.stop, 8 * length

    def _new_folder(self) -> _Folder:
        with suppress(IndexError):  # none is left, for this thread or another
            while True:
                self._client.ask("file delete", self._garbage.pop())
        return _Folder(f"{self._root}/{next(self._serials)}", self._garbage)


def _expected_bytes(work: _Work) -> int:
    """Of its input. Maps have not run when their reduces are chosen, so theirs stands for it."""
    stage, sources = work
    shuffled = sum(_expected_bytes(each) for each in sources if isinstance(each, _Work))
    return shuffled + bytes_read(stage, sources, range(stage.partitions))


def _reads_shuffle(stage: Stage) -> bool:
    return any(isinstance(edge, Exchange) for edge in stage.edges)


def _pass_on(partition: int, inputs: Sequence[Sequence[Any]]) -> Output:
    return Output(inputs[0][0], 0, 0)
