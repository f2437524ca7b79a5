"""The `serial` engine: every task on the calling thread, where a debugger can follow it."""

from collections.abc import Generator
from functools import partial
from typing import Any

from dryas.runtime.engine import Capabilities, Settings
from dryas.runtime.job import Handle, Job, Stage
from dryas.runtime.task import run_task
from dryas.runtime.walk import held, inputs_of, walk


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
        for partition in range(stage.partitions):
            result = run_task(stage.function, (partition,), partial(inputs_of, stage, sources))
            self._emit(result.event(stage.name, "driver"))
            if result.failure is not None:
                raise result.failure
            yield result.values.pop()
