"""A third party's engine that takes every liberty the protocol allows.

It pickles every function and value, shuffles each stage's tasks, and runs some of them twice.
"""

import random

from dryas.runtime.engine import Capabilities
from dryas.runtime.job import Handle
from dryas.runtime.shipping import pack, unpack
from dryas.runtime.task import run_task
from dryas.runtime.walk import inputs_of, walk


def copied(value):
    return unpack([bytes(frame) for frame in pack(value)])


class HostileEngine:
    capabilities = Capabilities(
        other_processes=True, keeps_data_resident=True, survives_worker_loss=False
    )

    def __init__(self, settings):
        self.workers = 1
        self._emit = settings.emit
        self._random = random.Random(0)

    def stream(self, job):
        return self._run(job.result, walk(job, list, lambda *launch: list(self._run(*launch))))

    def keep(self, job):
        return Handle(list(self.stream(job)))

    def close(self):
        pass

    def _run(self, stage, sources):
        order = [*range(stage.partitions), *range(0, stage.partitions, 3)]
        self._random.shuffle(order)
        results = {}
        for partition in order:
            inputs = copied([list(each) for each in inputs_of(stage, sources, partition)])
            result = run_task(copied(stage.function), [partition], lambda _, got=inputs: got)
            if partition not in results:
                self._emit(result.event(stage.name, "hostile"))
            results[partition] = copied(result)
        for _, result in sorted(results.items()):
            if result.failure is not None:
                raise result.failure
            yield result.values[0]
