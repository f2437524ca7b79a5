"""The protocol that an engine implements, and the settings that it starts from."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, Protocol

from dryas.runtime.events import Listener, ignore
from dryas.runtime.job import Handle, Job
from dryas.system.memory import for_each_task


@dataclass(frozen=True)
class Capabilities:
    """What an engine can do. The planner and the conformance tests go by it.

    Attributes:
        other_processes: Tasks may leave the driver, so functions and records must pickle.
        keeps_data_resident: A handle's partitions are read again without being recomputed.
        survives_worker_loss: A job still finishes if a worker dies.
        duplicates_stragglers: A slow task gets a duplicate.
        spans_machines: The workers may be on other machines, so data should stay out of the driver.
    """

    other_processes: bool
    keeps_data_resident: bool
    survives_worker_loss: bool
    duplicates_stragglers: bool = False
    spans_machines: bool = False


EVERY_CAPABILITY = Capabilities(True, True, True, True, True)


@dataclass(frozen=True)
class Settings:
    """What every engine is started with. None leaves the choice to the engine.

    Attributes:
        workers: The number of workers that the user asked for.
        memory: The memory limit, in bytes.
        emit: Takes the events from which the progress bar and the run report are made.
    """

    workers: int | None = None
    memory: int | None = None
    emit: Listener = ignore


class Engine(Protocol):
    """What runs jobs.

    It is made as `factory(settings, **options)`, from an entry point in the group `dryas.engines`.
    Where partitions of a stage fail, `stream` and `keep` raise the `TaskError` of the lowest.

    Attributes:
        capabilities: What this engine can do.
        workers: How many tasks it runs at once.
    """

    capabilities: Capabilities
    workers: int

    def stream(self, job: Job) -> Generator[Any, None, None]:
        """Yield the result's values in partition order. Closing the generator cancels the job."""

    def keep(self, job: Job) -> Handle:
        """Run the job and leave the result's values where they are, for later jobs to read."""

    def close(self) -> None:
        """Stop whatever this engine started, and nothing else."""


def task_memory(engine: Engine, memory: int | None) -> int:
    """The bytes of input that a task may hold, given the limit for a machine.

    An engine may say how many `workers_on_a_machine` there are at the most, and how much
    `memory_for_a_task` a cluster's manager grants.
    """
    share = for_each_task(memory, getattr(engine, "workers_on_a_machine", engine.workers))
    granted = getattr(engine, "memory_for_a_task", None)
    return min(share, for_each_task(granted, 1)) if granted else share
