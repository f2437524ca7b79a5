"""A Ray on this machine that listens on loopback alone, calls nobody, and dies with the driver."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from shutil import disk_usage
from unittest import mock

import psutil

from dryas.engines.ray.connection import initialised
from dryas.system.guardian import Cleanup
from dryas.system.memory import default_limit
from dryas.system.scratch import remove_folder

_SMALLEST_STORE = 80 << 20  # bytes; Ray accepts no less
_LARGEST_STORE_ON_MACOS = 2 << 30


@contextmanager
def local_ray(cores: int, memory: int | None = None) -> Iterator[None]:
    quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with ExitStack() as afterwards, ExitStack() as running:
        with (
            mock.patch.dict(os.environ, quiet),
            mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
            # Under `uv run`, Ray would upload the working folder and install its packages again.
            mock.patch(
                "ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV", False, create=True
            ),
            # Even with no dashboard and no statistics, this server asks cloud metadata services who
            # they are. No option turns it off, and tasks do not need it.
            mock.patch("ray._private.node.Node.start_api_server"),
        ):
            starting = initialised(
                "local",
                num_cpus=cores,
                object_store_memory=memory and max(min(memory, _largest_store()), _SMALLEST_STORE),
                include_dashboard=False,
                logging_level=logging.ERROR,
            )
            session = running.enter_context(starting).address_info["session_dir"]
        afterwards.enter_context(Cleanup(clear_up, session))
        yield


def _largest_store() -> int:
    """Ray refuses to start with a store that crowds the free memory, or the shared memory."""
    shared = _LARGEST_STORE_ON_MACOS if sys.platform == "darwin" else disk_usage("/dev/shm").free
    return min(int(0.9 * shared), default_limit(), int(psutil.virtual_memory().available) // 2)


def clear_up(session: str) -> None:
    """What Ray would leave: agents, workers that hold the GIL, and its folder."""
    family = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if _belongs_to(session, process):
                family += [process, *process.children(recursive=True)]
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    remove_folder(session)
    latest = os.path.join(os.path.dirname(session), "session_latest")
    with suppress(OSError):
        if os.readlink(latest) == session:
            os.unlink(latest)


def _belongs_to(session: str, process: psutil.Process) -> bool:
    """A service's options name the folder. Agents and workers take titles, and log there."""
    title, *words = process.cmdline() or [""]
    if title.startswith("ray::"):
        logs = os.path.join(os.path.realpath(session), "logs", "")
        return any(file.path.startswith(logs) for file in process.open_files())
    return any(word.startswith("--") and f"={session}/" in f"{word}/" for word in words)
