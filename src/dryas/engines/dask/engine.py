"""Connects to a Dask cluster, and offers it to the shared walk."""

import operator
import uuid
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from itertools import cycle
from typing import Any

import dask.config
from distributed import Client, Future, KilledWorker, default_client, wait

from dryas.engines.dask.launcher import local_cluster
from dryas.engines.futures import bundles
from dryas.engines.futures.cluster import check_reachable, warn_of_unused
from dryas.engines.futures.engine import FuturesEngine
from dryas.engines.futures.task_graph import Ref
from dryas.errors import EngineError, InputError, warn
from dryas.runtime.engine import Settings
from dryas.runtime.program import VERSIONS_EXPRESSION, check_versions
from dryas.system.cores import allotted_cores

_CONNECT_SECONDS = 10
_QUIET_BYTES = 1 << 20  # Dask starts to warn of a large graph at ten times this


class DaskEngine(FuturesEngine):
    """Uses `client`, joins `address`, uses the current client, or starts a cluster here."""

    def __init__(
        self, settings: Settings, *, address: str | None = None, client: Client | None = None
    ) -> None:
        if not isinstance(address, str | None) or (address and client is not None):
            raise InputError("give either address='HOST:PORT' or client=Client(...)")
        super().__init__(cluster := _Dask(settings, address, client), settings.emit, settings)
        self.memory_for_a_task = cluster.memory_for_a_task()


class _Dask:
    def __init__(self, settings: Settings, address: str | None, client: Client | None) -> None:
        self._turns: Iterator[str] | None = None  # the workers' addresses, round and round
        self._holders: dict[Any, Sequence[str]] = {}  # by a bundle's key, until the next count
        if client is None and address is None:
            with suppress(ValueError):  # there is none
                client = default_client()
            address = dask.config.get("scheduler-address", None)
        with ExitStack() as started:
            if client is None and address is None:
                workers = settings.workers or allotted_cores()
                address = started.enter_context(local_cluster(workers, settings.memory))
                self._client = started.enter_context(_connect(address))
            else:
                warn_of_unused(settings)
                self._client = client or started.enter_context(_connect(str(address)))
                self._check_cluster()
            self._started = started.pop_all()

    def count_workers(self) -> int:
        threads = [name for name, count in self._client.nthreads().items() for _ in range(count)]
        self._turns, self._holders = cycle(threads) if threads else None, {}
        return len(threads)

    def memory_for_a_task(self) -> int:
        """0 if no worker has a limit."""
        workers = self._client.scheduler_info()["workers"].values()
        limits = [
            each["memory_limit"] // each["nthreads"] for each in workers if each["memory_limit"]
        ]
        return min(limits, default=0)

    def put(self, value: object) -> Ref:
        # As a task, the scheduler can make it again; scattered data is lost with its worker.
        return self._submit(_unchanged, [value])

    def submit(self, arguments: Sequence[Any], outputs: int, *, anywhere: bool) -> Sequence[Ref]:
        _, _, task, *inputs = arguments
        workers: Sequence[str] = ()
        if anywhere and self._turns and any(isinstance(each, Future) for each in arguments):
            # Left alone, Dask would queue them all on the one worker that has what they share.
            workers = [next(self._turns)]
        elif not anywhere and task.reads[0] is not None and task.bundle_counts[0] == 1:
            # And it would move a loop's static data whenever their worker looked busy.
            key = inputs[0].key
            workers = self._holders.get(key) or self._client.who_has(inputs[:1])[key]
            self._holders[key] = workers
        placement = {"workers": workers, "allow_other_workers": True} if workers else {}
        whole = self._submit(bundles.compute, arguments, **placement)
        if outputs == 1:
            return [whole]
        items = self._client.map(operator.getitem, [whole] * outputs, range(outputs), pure=False)
        return list(items)

    def fetch(self, ref: Ref) -> Any:
        try:
            return ref.result()
        except KilledWorker:
            raise EngineError(
                "a task kept killing its Dask worker; look for a crash in native code, or a lack "
                "of memory"
            ) from None
        except (CancelledError, OSError, ImportError) as error:
            raise EngineError(f"Dask gave up on a task: {error}") from None

    def wait(self, refs: Sequence[Ref], seconds: float) -> list[bool]:
        if seconds and not any(ref.done() for ref in refs):
            with suppress(TimeoutError, CancelledError), self._client.as_current():
                wait(list(refs), seconds, "FIRST_COMPLETED")
        return [ref.done() for ref in refs]

    def cancel(self, refs: Sequence[Ref]) -> None:
        for ref in refs:
            ref.release()

    def close(self) -> None:
        self._started.close()

    def _submit(self, function: Any, arguments: Sequence[Any], **options: Any) -> Ref:
        options["key"] = f"dryas-{uuid.uuid4().hex}"
        if sum(each.__sizeof__() for each in arguments) < _QUIET_BYTES:
            return self._client.submit(function, *arguments, **options)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(function, *arguments, **options)

    def _check_cluster(self) -> None:
        scheduler = self._client.run_on_scheduler(eval, VERSIONS_EXPRESSION)
        check_versions("the Dask scheduler", scheduler)
        workers = self._client.run(eval, VERSIONS_EXPRESSION)
        for address, versions in workers.items():
            check_versions(f"the Dask worker at {address}", versions)
        if not workers:
            warn("the Dask cluster has no workers yet; queries will wait for one")


def _connect(address: str) -> Client:
    remedy = "start one with `dask scheduler`, or leave the address out"
    if not address.startswith("inproc:"):
        check_reachable(address, remedy)
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise EngineError(f"no Dask scheduler is at {address} ({error}); {remedy}") from None


def _unchanged(value: object) -> object:
    return value
