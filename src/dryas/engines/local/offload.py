"""Moves a stage of Python from the calling thread to the pool, once that will pay."""

from functools import cached_property

from dryas.engines.local.pool import Pool, WorkerLostError
from dryas.engines.local.slot import Slot
from dryas.errors import EngineError
from dryas.runtime.dealing import Deal, next_run_length
from dryas.runtime.events import Listener
from dryas.runtime.job import Stage
from dryas.runtime.surroundings import Surroundings
from dryas.runtime.task import TaskResult
from dryas.runtime.walk import inputs_of

ATTEMPTS = 3  # of a partition whose process dies


class Offload:
    """One thread for each process runs `feed`. The caller computes until it is relieved."""

    def __init__(
        self,
        stage: Stage,
        sources: list[list[Slot]],
        reused: list[bool],
        deal: Deal,
        pool: Pool,
        emit: Listener,
        sharers: int,
    ) -> None:
        self._stage, self._sources, self._reused = stage, sources, reused
        self._deal, self._pool, self._emit = deal, pool, emit
        self._function, self._sharers = Slot(stage.function), sharers

    def feed(self, *, replaces_caller: bool) -> None:
        """Keep one process busy. One process takes the caller's place, once that is free."""
        try:
            self._pool.give_back(self._pool.borrow())
        except (EngineError, OSError) as error:
            if run := self._deal.take(wait=True):
                self._deal.finish(run.start, [], error)
            return
        if replaces_caller:
            self._deal.relieve_caller()
        length = 1
        while run := self._deal.take(length, wait=True):
            try:
                length = next_run_length(self._run(run))
            except WorkerLostError:
                self._retry(run)
            except Exception as error:
                self._deal.finish(run.start, [], error)

    def _retry(self, run: range) -> None:
        """Partition by partition, so that only the one that kills its process takes the blame."""
        for partition in run:
            try:
                if self._run_despite_deaths(partition).failure is not None:
                    return
            except Exception as error:
                self._deal.finish(partition, [], error)
                return

    def _run_despite_deaths(self, partition: int) -> TaskResult:
        for _ in range(ATTEMPTS - 1):
            if self._deal.cancelled:
                raise EngineError("the job was cancelled")
            try:
                return self._run(range(partition, partition + 1))
            except WorkerLostError as error:
                cause = str(error)
        raise EngineError(
            f"partition {partition} of {self._stage.name} lost its worker process {ATTEMPTS} "
            f"times; the last one {cause}. Look for a crash in native code, or a lack of memory"
        )

    def _run(self, run: range) -> TaskResult:
        stage, deal = self._stage, self._deal
        inputs = {partition: inputs_of(stage, self._sources, partition) for partition in run}
        process = self._pool.borrow()
        try:
            result = process.run(
                self._function,
                bool(stage.splits),
                self._sharers,
                inputs,
                self._reused,
                self._surroundings,
                lambda: deal.cancelled,
            )
        finally:
            self._pool.give_back(process)
        self._emit(result.event(stage.name, process.name))
        slots = [
            {consumer: Slot(parcel=share) for consumer, share in value.items()}
            if stage.splits
            else Slot(parcel=value)
            for value in result.values
        ]
        deal.finish(run.start, slots, result.failure)
        return result

    @cached_property
    def _surroundings(self) -> Surroundings:
        return Surroundings.here()
