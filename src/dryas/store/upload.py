"""A dataset in the making: its parts are written where nobody looks, and then sealed."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from dryas.errors import InputError, StoreError
from dryas.store.catalog import Catalog, Entry, unusable
from dryas.store.copies import data_folder, locate
from dryas.store.folders import Folder
from dryas.store.manifest import Manifest, Part

# Files that hold a time, from which gc counts. Parquet tools pass over names like these.
ALIVE, REPLACED = "_alive", "_replaced"
HEARTBEAT_SECONDS = 60


@dataclass(frozen=True)
class Upload:
    catalog: Catalog
    name: str
    tag: str
    replicas: int
    former: Entry

    def put(self, index: int, part: Part, content: Callable[[], Iterable[Any]]) -> None:
        """The copies go round the roots, from one that differs between datasets."""
        roots, first = self.catalog.roots, int(self.tag[-8:], 16) + index * self.replicas
        for copy in range(first, first + self.replicas):
            root = roots[copy % len(roots)]
            try:
                data_folder(root, self.name, self.tag).write(part.file(index), content())
            except OSError as error:
                raise unusable(root, error) from None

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
        self.catalog.seal(self.name, self.former.generation, manifest)

    def stamp(self, upload: str, file: str) -> None:
        for root in self.catalog.roots:
            try:
                data_folder(root, self.name, upload).write(file, [b"%d\n" % time.time()])
            except OSError as error:
                raise unusable(root, error) from None

    def clear_up(self) -> None:
        """Remove all that the sealed dataset does not use, if there is one."""
        manifest = (entry := self.catalog.entry(self.name)).manifest
        is_sealed = manifest is not None and manifest.upload == self.tag
        used = manifest.files if manifest else {}
        for root in self.catalog.roots:
            folder = data_folder(root, self.name, self.tag)
            with suppress(OSError):
                if is_sealed:
                    for file in set(folder.listing()) - {*used, REPLACED}:
                        folder.remove(file)
                elif not entry.is_lost or entry.generation == self.former.generation:
                    (root / "data" / self.name).remove(self.tag)


@contextmanager
def uploading(roots: Sequence[Folder], replicas: int, name: str, replace: bool) -> Iterator[Upload]:
    catalog = Catalog.for_writing(roots)
    if (former := catalog.entry(name)).is_live and not replace:
        raise InputError(
            f"the dataset {name!r} exists; choose another name, or ask to replace it "
            "(replace=True, or --replace)"
        )
    upload = Upload(catalog, name, f"{int(time.time())}-{os.urandom(8).hex()}", replicas, former)
    ended = threading.Event()

    def beat() -> None:
        while not ended.wait(HEARTBEAT_SECONDS):
            with suppress(StoreError):  # a task will meet that too
                upload.stamp(upload.tag, ALIVE)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield upload
    finally:
        ended.set()
        with suppress(StoreError):  # gc will
            upload.clear_up()
