"""A dataset in the making: its parts are written where nobody looks, and then sealed."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from dryas.errors import StoreError
from dryas.store.catalog import Catalog, ConflictError, Entry, using
from dryas.store.copies import locate
from dryas.store.folders import Folder, Local
from dryas.store.manifest import Manifest, Part

# Files that hold a time, from which gc counts. Parquet tools pass over names like these.
ALIVE, REPLACED = "_alive", "_replaced"
HEARTBEAT_SECONDS = 60


@dataclass(frozen=True)
class Upload:
    catalog: Catalog
    name: str
    replicas: int
    former: Entry
    tag: str = field(default_factory=lambda: f"{int(time.time())}-{os.urandom(8).hex()}")

    def put(self, index: int, part: Part, content: Callable[[], Iterable[Any]]) -> None:
        """The copies go round the roots, from one that differs between datasets."""
        folders, first = self._folders(self.tag), int(self.tag[-8:], 16) + index * self.replicas
        for copy in range(first, first + self.replicas):
            with self._writing(folder := folders[copy % len(folders)]):
                folder.write(part.file(index), content())

    def seal(self, parts: Sequence[Part], lease: float | None, **description: Any) -> None:
        now = time.time()
        expires = None if lease is None else now + lease
        manifest = Manifest(self.tag, self.replicas, list(parts), now, expires, **description)
        self.stamp(self.tag, ALIVE)
        for copies in locate(self.catalog, self.name, manifest):
            if copies.part.encoding != "empty" and len(copies.holders) < self.replicas:
                raise StoreError(
                    f"a copy of partition {copies.index} of {self.name!r} has not arrived; check "
                    "that every worker reaches the roots at the same paths, and write it again"
                )
        if self.former.manifest is not None:
            self.stamp(self.former.manifest.upload, REPLACED)
        self.catalog.add(self.name, self.former.generation, manifest)

    def stamp(self, upload: str, file: str) -> None:
        for folder in self._folders(upload):
            with self._writing(folder):
                folder.write(file, [b"%d\n" % time.time()])

    @contextmanager
    def attended(self) -> Iterator[None]:
        """Shows that its writer lives: by a lock to this host, and by a heartbeat to all."""
        ended = threading.Event()

        def beat() -> None:
            while not ended.wait(HEARTBEAT_SECONDS):
                with suppress(StoreError):  # a task will meet that too
                    self.stamp(self.tag, ALIVE)

        with ExitStack() as stack:
            if disk := next((f for f in self._folders(self.tag) if isinstance(f, Local)), None):
                with self._writing(disk):
                    stack.enter_context(disk.attended())
                self.stamp(self.tag, ALIVE)
            stack.callback(ended.set)
            threading.Thread(target=beat, daemon=True).start()
            yield

    def clear_up(self) -> None:
        """Remove all that the sealed dataset does not use, if there is one."""
        manifest = (entry := self.catalog.entry(self.name)).manifest
        for uploads in self.catalog.folders("data", self.name):
            with suppress(OSError):
                if manifest is not None and manifest.upload == self.tag:
                    tidy(uploads / self.tag, manifest)
                elif not entry.is_lost or entry.generation == self.former.generation:
                    uploads.remove(self.tag)

    def _folders(self, upload: str) -> list[Folder]:
        return self.catalog.folders("data", self.name, upload)

    @contextmanager
    def _writing(self, folder: Folder) -> Iterator[None]:
        with using(folder):
            try:
                yield
            except (FileNotFoundError, FileExistsError) as error:
                if not str(error.filename).startswith(str(replace(folder, inner=("data",)))):
                    raise
                raise ConflictError(
                    f"another process removed files of the dataset {self.name!r} while it was "
                    "being written; write it again"
                ) from None


def tidy(folder: Folder, manifest: Manifest) -> None:
    """Leave only the parts in the folder of a sealed dataset."""
    for file in set(folder.listing()) - {*manifest.files, REPLACED}:
        folder.remove(file)
