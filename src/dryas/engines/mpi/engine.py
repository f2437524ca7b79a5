"""Runs a job's stages on the ranks, one after another."""

import time
from collections.abc import Generator, Iterator
from typing import Any

import mpi4py  # noqa: F401 - so that its lack is noticed when the engine loads

from dryas.engines.mpi.layout import piece_size
from dryas.engines.mpi.messages import Kept
from dryas.engines.mpi.placement import Holding, Parts
from dryas.engines.mpi.stage import StageRun
from dryas.engines.mpi.world import World
from dryas.errors import TaskError
from dryas.runtime.engine import Capabilities, Settings
from dryas.runtime.job import Handle, Job, Stage
from dryas.runtime.walk import walk
from dryas.system.sizeof import weigh

_WAVE_SECONDS = 5
_WAVE_BYTES = 64 << 20


class MpiEngine:
    """`workers` is the number of threads in each rank, for stages that release the GIL.

    `memory` is the limit for each rank.
    """

    capabilities = Capabilities(
        other_processes=True,
        keeps_data_resident=True,
        survives_worker_loss=False,
        spans_machines=True,
    )

    def __init__(self, settings: Settings) -> None:
        self._world = world = self._join()
        self._settings = settings
        self._memory = settings.memory or world.memory
        self.workers = settings.workers * world.size if settings.workers else sum(world.cores)
        self.workers_on_a_machine = settings.workers or max(world.cores)  # that share a limit
        self.memory_for_a_task = self._memory // self.workers_on_a_machine

    def stream(self, job: Job) -> Generator[Any, None, None]:
        sources = walk(job, list, self._hold)
        run = StageRun(self._world, self._settings, job.result, sources, is_read=True)
        # The ranks rest between waves, so a reader may run other queries as it goes.
        count = job.result.partitions
        start, length = 0, 1 if job.lazy else count
        while start < count:
            wave = range(start, min(start + length, count))
            started, heaviest = time.monotonic(), 0
            values, failure = run.compute(wave)
            for value in self._with_those_kept(values, run.holding, start):
                heaviest = max(heaviest, weigh(value)) if job.lazy else 0
                yield value
            if failure is not None:
                raise failure
            # Ranks idle as a wave ends, so waves grow for as long as they are quick and light.
            room = _WAVE_SECONDS / max(time.monotonic() - started, 1e-6)
            roomy = min(int(length * room), _WAVE_BYTES // max(heaviest, 1))
            start, length = wave.stop, min(4 * length, max(4 * self.workers, roomy))

    def keep(self, job: Job) -> Handle:
        # Later rounds follow this placement, so it is even, and owes nothing to timing.
        return Handle(self._hold(job.result, walk(job, list, self._hold), is_kept=True))

    def close(self) -> None:
        self._world.settle()

    def _join(self) -> World:
        from dryas.engines.mpi.launch import join  # which starts MPI

        return join()

    def _hold(self, stage: Stage, sources: list[Parts], *, is_kept: bool = False) -> Parts:
        run = StageRun(self._world, self._settings, stage, sources, is_read=False)
        _, failure = run.compute(range(stage.partitions), in_place=is_kept)
        if failure is not None:
            raise failure
        return run.holding

    def _with_those_kept(self, values: list[Any], holding: Holding, first: int) -> Iterator[Any]:
        """What has stayed on the ranks is fetched as the reader comes to it, a piece at a time."""
        fetched: dict[int, Any] = {}
        for partition, value in enumerate(values, first):
            values[partition - first] = None
            if type(value) is not Kept:
                yield value
                continue
            if holding.owners[partition] and partition not in fetched:
                fetched = self._fetch(holding, range(partition, first + len(values)))
            try:
                if holding.owners[partition]:
                    value = fetched.pop(partition).open()
                else:
                    value = self._world.own.shelf.table(holding.number).own.pop(partition).value()
            except Exception as error:
                raise TaskError(error) from None
            yield value

    def _fetch(self, holding: Holding, partitions: range) -> dict[int, Any]:
        """The first of them, and as many more as make up a piece."""
        wanted: dict[int, list[int]] = {}
        room = piece_size(self._memory)
        for partition in filter(holding.owners.__getitem__, partitions):
            if (room := room - holding.weights[partition]) < 0 and wanted:
                break
            wanted.setdefault(holding.owners[partition], []).append(partition)
        with self._world.in_use():
            return self._world.fetch(holding.number, wanted)
