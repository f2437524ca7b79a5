"""The `serial` engine: every task on the calling thread, where a debugger can follow it."""

from collections.abc import Generator
from functools import partial
from typing import Any

from dryas.runtime.engine import Capabilities, Settings
from dryas.runtime.job import Handle, Job, Stage
from dryas.runtime.task import run_task
from dryas.runtime.together import run_together, wants_them_apart
from dryas.runtime.walk import held, inputs_of, walk

_MOST_PRODUCERS = 257  # of an exchange; more partitions go together, or their shares would swamp it


class SerialEngine:
    capabilities = Capabilities(
        other_processes=False, keeps_data_resident=True, survives_worker_loss=False
    )

    def __init__(self, settings: Settings) -> None:
        self.workers = 1
        self._emit = settings.emit

    def stream(self, job: Job) -> Generator[Any, None, None]:
        sources = walk(job, list, lambda stage, sources: held(stage, self._run(stage, sources)))
        yield from self._run(job.result, sources)

    def keep(self, job: Job) -> Handle:
        return Handle(list(self.stream(job)))

    def close(self) -> None:
        pass

    def _run(self, stage: Stage, sources: list[list[Any]]) -> Generator[Any, None, None]:
        partitions = range(stage.partitions)
        length = 1 + stage.partitions // _MOST_PRODUCERS if stage.any_split and stage.splits else 1
        for first in partitions[::length]:
            yield from self._task(stage, sources, partitions[first : first + length])

    def _task(self, stage: Stage, sources: list[list[Any]], run: range) -> list[Any]:
        compute = run_task if len(run) == 1 else run_together
        result = compute(stage.function, run, partial(inputs_of, stage, sources))
        if len(run) > 1 and wants_them_apart(result.failure):
            return [self._task(stage, sources, range(p, p + 1))[0] for p in run]
        self._emit(result.event(stage.name, "driver"))
        if result.failure is not None:
            raise result.failure
        return result.values
