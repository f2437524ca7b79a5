"""The protocol that an engine implements, and the settings that it starts from."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, Protocol

from dryas.runtime.events import Listener, ignore
from dryas.runtime.job import Handle, Job


@dataclass(frozen=True)
class Capabilities:
    other_processes: bool  # tasks may leave the driver, so functions and records must pickle
    keeps_data_resident: bool  # a handle's partitions are read again without being recomputed
    survives_worker_loss: bool
    duplicates_stragglers: bool = False


EVERY_CAPABILITY = Capabilities(True, True, True, True)


@dataclass(frozen=True)
class Settings:
    workers: int | None = None
    memory: int | None = None  # bytes
    emit: Listener = ignore


class Engine(Protocol):
    """Made as `factory(settings, **options)`, from an entry point in the group `dryas.engines`.

    Where partitions of a stage fail, both methods raise the `TaskError` of the lowest.
    """

    capabilities: Capabilities
    workers: int

    def stream(self, job: Job) -> Generator[Any, None, None]:
        """Yield the result's values in partition order. Closing the generator cancels the job."""

    def keep(self, job: Job) -> Handle:
        """Run the job and leave the result's values where they are, for later jobs to read."""

    def close(self) -> None:
        """Stop whatever this engine started, and nothing else."""
