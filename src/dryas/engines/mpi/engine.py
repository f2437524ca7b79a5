"""Runs a job's stages on the ranks, one after another."""

import time
from collections.abc import Generator
from typing import Any

from dryas.engines.mpi.stage import Holding, Parts, StageRun
from dryas.engines.mpi.world import join
from dryas.errors import warn
from dryas.runtime.engine import Capabilities, Settings
from dryas.runtime.job import Handle, Job, Stage
from dryas.runtime.walk import walk
from dryas.system.sizeof import weigh

_WAVE_SECONDS = 5
_WAVE_BYTES = 64 << 20


class MpiEngine:
    """`workers` is the number of threads in each rank, for stages that release the GIL."""

    capabilities = Capabilities(
        other_processes=True, keeps_data_resident=True, survives_worker_loss=False
    )

    def __init__(self, settings: Settings) -> None:
        self._world = world = join()
        self._settings = settings
        self.workers = settings.workers * world.size if settings.workers else world.cores
        if settings.memory:
            warn("on the mpi engine, memory bounds groups but not caches or exchanges")

    def stream(self, job: Job) -> Generator[Any, None, None]:
        run = StageRun(self._world, self._settings, job.result, walk(job, list, self._hold))
        # The ranks rest between waves, so a reader may run other queries as it goes.
        count = job.result.partitions
        start, length = 0, 1 if job.lazy else count
        while start < count:
            wave = range(start, min(start + length, count))
            started, heaviest = time.monotonic(), 0
            for value in run.compute(wave):
                heaviest = max(heaviest, weigh(value)) if job.lazy else 0
                yield value
            # Ranks idle as a wave ends, so waves grow for as long as they are quick and light.
            room = _WAVE_SECONDS / max(time.monotonic() - started, 1e-6)
            roomy = min(int(length * room), _WAVE_BYTES // max(heaviest, 1))
            start, length = wave.stop, min(4 * length, max(4 * self.workers, roomy))

    def keep(self, job: Job) -> Handle:
        # Later rounds follow this placement, so it is even, and owes nothing to timing.
        return Handle(self._hold(job.result, walk(job, list, self._hold), is_kept=True))

    def close(self) -> None:
        self._world.settle()

    def _hold(self, stage: Stage, sources: list[Parts], *, is_kept: bool = False) -> Parts:
        holding = Holding(self._world, stage.partitions)
        run = StageRun(self._world, self._settings, stage, sources, holding)
        for _ in run.compute(range(stage.partitions), in_place=is_kept):
            pass
        return holding
