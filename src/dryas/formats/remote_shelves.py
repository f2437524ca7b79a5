"""A shelf in an object store: hidden objects in the output's folder, which are copied to commit.

One of them is a marker. It shows a worker that it has reached the driver's store, and that the
write is still under way.
"""

import io
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, BinaryIO

from dryas.errors import InputError
from dryas.formats import uploads
from dryas.formats.urls import concurrently
from dryas.system.guardian import Cleanup

_LONGEST_COPY = 600  # seconds

_out_of_reach: set["RemoteShelf"] = set()  # from this process; each try may take minutes


def can_hold_a_shelf(url: str) -> bool:
    """Whether it is a store that copies its objects itself."""
    with uploads.destination(url) as (system, _):
        return "s3" in system.protocol or _is_azure(system)


@dataclass(frozen=True)
class RemoteShelf:
    url: str
    marker: str  # with which its other names begin too
    driver: int  # the process

    def put(self, write: Callable[[BinaryIO], object], *, is_part: bool) -> str:
        self._require_marker()
        write(content := io.BytesIO())
        name = f"{self.marker}{os.urandom(12).hex()}"
        with uploads.destination(self.url) as (system, folder):
            system.pipe_file(f"{folder}/{name}", content.getvalue())
            try:
                self._require_marker()
            except InputError:  # the driver has cleared up meanwhile, and may have missed this
                uploads.remove(system, folder, [name])
                raise
        return name

    def open(self, name: str) -> BinaryIO:
        self._require_marker()
        with uploads.destination(self.url) as (system, folder):
            return io.BytesIO(system.cat_file(f"{folder}/{name}"))

    def publish(self, names: Sequence[str], suffix: str) -> None:
        with uploads.destination(self.url) as (_, folder):
            uploads.publish_folder(names, folder, suffix, self.url, _copy_all)

    def _require_marker(self) -> None:
        if self in _out_of_reach:
            raise InputError(f"{self.url} cannot be written from this worker")
        try:
            with uploads.destination(self.url) as (system, folder):
                system.cat_file(f"{folder}/{self.marker}")
        except InputError:
            if os.getpid() != self.driver:
                _out_of_reach.add(self)
            raise


@contextmanager
def shelf_at(url: str) -> Iterator[RemoteShelf]:
    marker = uploads.new_shelf_name()
    with Cleanup(_clear, url, marker):
        with uploads.destination(url) as (system, folder):
            system.pipe_file(f"{folder}/{marker}", b"dryas is writing this folder\n")
        yield RemoteShelf(url, marker, os.getpid())


def _clear(url: str, marker: str) -> None:
    """The marker goes first, so that a task removes any object that the listing misses."""
    with (
        suppress(InputError),
        uploads.destination(url) as (system, folder),
    ):  # or a later write will
        uploads.remove(system, folder, [marker])
        names = uploads.names_in(system, folder)
        uploads.remove(system, folder, [name for name in names if name.startswith(marker)])


def _copy_all(system: Any, sources: Mapping[str, str]) -> None:
    if not _is_azure(system):
        concurrently(system, lambda path: system.cp_file(sources[path], path), sources)
        return
    # Azure may show a copy before it is whole, so the part that commits is uploaded instead.
    *others, last = sources
    concurrently(system, lambda path: _copy_and_wait(system, sources[path], path), others)
    system.pipe_file(last, system.cat_file(sources[last]))


def _copy_and_wait(system: Any, source: str, path: str) -> None:
    size, deadline = system.size(source), time.monotonic() + _LONGEST_COPY
    system.cp_file(source, path)
    while system.info(path, refresh=True)["size"] != size:
        if time.monotonic() > deadline:
            raise TimeoutError("the store did not finish copying a part")
        time.sleep(0.2)


def _is_azure(system: Any) -> bool:
    return "abfs" in system.protocol
