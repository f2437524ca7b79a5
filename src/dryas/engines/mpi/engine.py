"""Runs a job's stages on the ranks, one after another."""

import time
from collections.abc import Generator, Sequence
from typing import Any

from dryas.engines.mpi.stage import Holding, Parts, StageRun
from dryas.engines.mpi.world import join
from dryas.errors import TaskError, warn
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
        self._world = join()
        self._settings = settings
        self.workers = (
            settings.workers * self._world.size if settings.workers else self._world.cores
        )
        if settings.memory:
            warn("on the mpi engine, memory bounds groups but not caches or exchanges")

    def stream(self, job: Job) -> Generator[Any, None, None]:
        run = self._prepare(job.result, walk(job, _adopt, self._hold), None)
        # The ranks rest between waves, so a reader may run other queries as it goes.
        count = job.result.partitions
        start, length = 0, 1 if job.lazy else count
        while start < count:
            wave = range(start, min(start + length, count))
            started, heaviest = time.monotonic(), 0
            for value in self._wave(run, wave, on_demand=run.needs_only_the_drivers_values):
                heaviest = max(heaviest, weigh(value)) if job.lazy else 0
                yield value
            # Ranks idle as a wave ends, so waves grow for as long as they are quick and light.
            room = _WAVE_SECONDS / max(time.monotonic() - started, 1e-6)
            roomy = min(int(length * room), _WAVE_BYTES // max(heaviest, 1))
            start, length = wave.stop, min(4 * length, max(4 * self.workers, roomy))

    def keep(self, job: Job) -> Handle:
        # Later rounds follow this placement, so it is even, and owes nothing to timing.
        return Handle(self._hold(job.result, walk(job, _adopt, self._hold), is_kept=True))

    def close(self) -> None:
        self._world.settle()

    def _hold(self, stage: Stage, sources: list[Parts], *, is_kept: bool = False) -> Parts:
        holding = Holding(self._world, stage.partitions)
        run = self._prepare(stage, sources, holding)
        on_demand = not is_kept and run.needs_only_the_drivers_values
        for _ in self._wave(run, range(stage.partitions), on_demand=on_demand):
            pass
        return holding

    def _prepare(self, stage: Stage, sources: list[Parts], into: Holding | None) -> StageRun:
        with self._world.lock:
            return StageRun(self._world, self._settings, stage, sources, into)

    def _wave(self, run: StageRun, wave: range, *, on_demand: bool) -> Generator[Any, None, None]:
        """Compute all of these partitions, and only then yield their values."""
        values: list[Any] = []
        failure = None
        with self._world.lock:
            try:
                values.extend(run.on_demand(wave) if on_demand else run.in_place(wave))
            except BaseException as error:
                self._world.settle()
                if not isinstance(error, TaskError):
                    raise
                failure = error
        yield from values
        if failure is not None:
            raise failure


def _adopt(values: Sequence[Any]) -> Parts:
    return values
