"""Connects to Ray, and offers it to the shared walk."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any

import ray
from ray.exceptions import RayError

from dryas.engines.futures import bundles
from dryas.engines.futures.cluster import check_reachable, warn_of_unused
from dryas.engines.futures.engine import FuturesEngine
from dryas.engines.futures.task_graph import Ref
from dryas.engines.ray.connection import initialised, shared
from dryas.engines.ray.launcher import local_ray
from dryas.errors import EngineError
from dryas.runtime.engine import Settings
from dryas.runtime.program import VERSIONS_EXPRESSION, check_versions
from dryas.system.cores import allotted_cores


class RayEngine(FuturesEngine):
    """Uses a Ray that is already initialised, or joins `address`, or starts one on this machine."""

    def __init__(self, settings: Settings, *, address: str | None = None) -> None:
        cluster = _Ray(settings, address or os.environ.get("RAY_ADDRESS"))
        super().__init__(cluster, settings.emit, settings)
        memory = ray.cluster_resources().get("memory", 0)
        self.memory_for_a_task = int(memory // self.workers) if self.workers else 0


class _Ray:
    def __init__(self, settings: Settings, address: str | None) -> None:
        self._task: Any = cache(lambda outputs: ray.remote(num_returns=outputs)(bundles.compute))
        is_local = address in (None, "local")
        cores = settings.workers or allotted_cores()
        connect = (
            partial(local_ray, cores, settings.memory) if is_local else partial(_joined, address)
        )
        with ExitStack() as started:
            if not started.enter_context(shared(connect)) or not is_local:
                warn_of_unused(settings)
                probe: Any = ray.remote(num_cpus=0)(lambda expression: eval(expression))
                check_versions("a Ray worker", self.fetch(probe.remote(VERSIONS_EXPRESSION)))
            self._started = started.pop_all()

    def count_workers(self) -> int:
        return int(ray.cluster_resources().get("CPU", 0))

    def put(self, value: object) -> Ref:
        return ray.put(value)

    def submit(self, arguments: Sequence[Any], outputs: int, *, anywhere: bool) -> Sequence[Ref]:
        refs = self._task(outputs).remote(*arguments)
        return [refs] if outputs == 1 else list(refs)

    def fetch(self, ref: Ref) -> Any:
        try:
            return ray.get(ref)
        except RayError as error:
            reason = str(error).strip().splitlines()[-1]
            raise EngineError(f"Ray gave up on a task ({type(error).__name__}): {reason}") from None

    def wait(self, refs: Sequence[Ref], seconds: float) -> list[bool]:
        wanted = 1 if seconds else len(refs)
        done = set(ray.wait(list(refs), num_returns=wanted, timeout=seconds, fetch_local=False)[0])
        return [ref in done for ref in refs]

    def cancel(self, refs: Sequence[Ref]) -> None:
        if ray.is_initialized():
            # Ray can abort the driver if a task is cancelled just as it is being sent out.
            _, unfinished = ray.wait(
                list(refs), num_returns=len(refs), timeout=0.25, fetch_local=False
            )
            for ref in unfinished:
                ray.cancel(ref, recursive=False)

    def close(self) -> None:
        self._started.close()


@contextmanager
def _joined(address: Any) -> Iterator[None]:
    remedy = "start a cluster with `ray start --head`, or leave the address out"
    if address != "auto":
        check_reachable(address, remedy)
    with ExitStack() as connection:
        try:
            connection.enter_context(initialised(address, logging_level=logging.ERROR))
        except (ConnectionError, RuntimeError, RayError) as error:  # among them, another Python
            reason = " ".join(str(error).split())
            raise EngineError(
                f"cannot join Ray at {address} ({reason}); use the cluster's Python, Ray and "
                f"credentials, or {remedy}"
            ) from None
        yield
