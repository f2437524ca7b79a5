"""The `ray` engine: tasks on Ray, with partitions in its object store."""

import logging
import os
from collections.abc import Sequence
from typing import Any
from unittest import mock

import ray
from ray.exceptions import RayError

from dryas.engines.joining import check_reachable, warn_of_unused
from dryas.errors import EngineError
from dryas.runtime import bundles
from dryas.runtime.cores import allotted_cores
from dryas.runtime.engine import Settings
from dryas.runtime.futures import FuturesEngine, Ref
from dryas.runtime.program import VERSIONS_EXPRESSION, check_versions

_SMALLEST_STORE = 80 << 20  # bytes; Ray accepts no less


class RayEngine(FuturesEngine):
    """Uses a Ray that is already initialised, or joins `address`, or starts one on this machine."""

    def __init__(self, settings: Settings, *, address: str | None = None) -> None:
        super().__init__(_Ray(settings, address or os.environ.get("RAY_ADDRESS")), settings.emit)


class _Ray:
    def __init__(self, settings: Settings, address: str | None) -> None:
        self._connected_here = not ray.is_initialized()
        if self._connected_here and address in (None, "local"):
            start_local_ray(settings.workers or allotted_cores(), settings.memory)
        else:
            warn_of_unused(settings)
            if self._connected_here and address is not None:
                _join(address)
            try:
                probe: Any = ray.remote(num_cpus=0)(lambda expression: eval(expression))
                check_versions("a Ray worker", self.fetch(probe.remote(VERSIONS_EXPRESSION)))
            except BaseException:
                self.close()
                raise
        self._tasks: dict[int, Any] = {}

    def count_workers(self) -> int:
        return int(ray.cluster_resources().get("CPU", 0))

    def put(self, value: object) -> Ref:
        return ray.put(value)

    def submit(self, arguments: Sequence[Any], outputs: int) -> Sequence[Ref]:
        if outputs not in self._tasks:
            self._tasks[outputs] = ray.remote(num_returns=outputs)(bundles.compute)
        refs = self._tasks[outputs].remote(*arguments)
        return [refs] if outputs == 1 else list(refs)

    def fetch(self, ref: Ref) -> Any:
        try:
            return ray.get(ref)
        except RayError as error:
            reason = str(error).strip().splitlines()[-1]
            raise EngineError(f"Ray gave up on a task ({type(error).__name__}): {reason}") from None

    def cancel(self, refs: Sequence[Ref]) -> None:
        if ray.is_initialized():
            for ref in refs:
                ray.cancel(ref, recursive=False)

    def close(self) -> None:
        if self._connected_here:
            ray.shutdown()  # which only disconnects from a cluster that was joined


def start_local_ray(cores: int, memory: int | None = None) -> None:
    """A Ray that listens on loopback alone, and calls nobody."""
    quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with (
        mock.patch.dict(os.environ, quiet),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # Even with no dashboard and no statistics, this server asks cloud metadata services who
        # they are. No option turns it off, and tasks do not need it.
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        ray.init(
            "local",
            num_cpus=cores,
            object_store_memory=memory and max(memory, _SMALLEST_STORE),
            include_dashboard=False,
            logging_level=logging.ERROR,
        )


def _join(address: str) -> None:
    remedy = "start a cluster with `ray start --head`, or leave the address out"
    if address != "auto":
        check_reachable(address, remedy)
    try:
        ray.init(address, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, RayError) as error:  # among them, another Python
        ray.shutdown()
        reason = " ".join(str(error).split())
        raise EngineError(
            f"cannot join Ray at {address} ({reason}); use the cluster's Python, Ray and "
            f"credentials, or {remedy}"
        ) from None
