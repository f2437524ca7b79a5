"""Which datasets there are. Every root holds the whole catalog.

Each change to a name adds a numbered entry, and the highest counts; a removal is an entry too, so
a root that was away cannot bring a dataset back. A change takes effect when its writer claims the
next number on the oldest root, which only one can.
"""

import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from dryas.errors import InputError, MissingFileError, StoreError, warn
from dryas.store import documents
from dryas.store.folders import Folder, is_full, reason
from dryas.store.manifest import Manifest, is_name

MARKER = "dryas-store.json"
_ENTRY = re.compile(r"\d{8}\.json")


class Entry(NamedTuple):
    generation: int  # 0 if the name has never been used
    manifest: Manifest | None = None
    found: documents.Found = documents.Found({}, [], [])

    @property
    def is_lost(self) -> bool:
        return self.found.content is None

    @property
    def is_live(self) -> bool:
        return self.is_lost or (self.manifest is not None and not self.manifest.has_expired)


class ConflictError(StoreError):
    """Another writer was first."""


@dataclass(frozen=True)
class Catalog:
    roots: Sequence[Folder]
    needs_all: bool  # a writer must see every root, and a reader only one

    @staticmethod
    def for_reading(roots: Sequence[Folder]) -> "Catalog":
        documents.read(roots, MARKER, "store")  # refuses a newer format
        return Catalog(roots, needs_all=False)

    @staticmethod
    def for_writing(roots: Sequence[Folder]) -> "Catalog":
        Catalog.for_reading(roots)
        return Catalog(sorted(roots, key=_founded), needs_all=True)

    def folders(self, *inner: str) -> list[Folder]:
        """The same folder in each root."""
        return [replace(root, inner=inner) for root in self.roots]

    def gather(self, *inner: str) -> dict[Folder, list[str]]:
        """The listing of that folder in each root that answers."""
        listings, faults = {}, []
        for folder in self.folders(*inner):
            try:
                listings[folder] = folder.listing()
            except OSError as error:
                faults.append(_unusable(folder, error))
        if faults and (self.needs_all or not listings):
            raise faults[0]
        for fault in faults:
            warn(str(fault))
        return listings

    def listing(self, *inner: str) -> list[str]:
        """What any root has in that folder."""
        return sorted({name for names in self.gather(*inner).values() for name in names})

    def names(self, folder: str = "catalog") -> list[str]:
        """Of removed datasets too."""
        return list(filter(is_name, self.listing(folder)))

    def generation(self, name: str) -> int:
        return max(generations(self.listing("catalog", name)), default=0)

    def entry(self, name: str) -> Entry:
        if not (generation := self.generation(name)):
            return Entry(0)
        found = documents.read(self.folders("catalog", name), entry_file(generation), "dataset")
        content = found.content and found.content["dataset"]
        where = f"entry {generation} of the dataset {name!r}"
        return Entry(generation, Manifest.of_json(content, where) if content else None, found)

    def manifest(self, name: str) -> Manifest:
        """Of a dataset that can be read."""
        entry = self.entry(name)
        if entry.is_lost:
            raise StoreError(
                f"every copy of the catalog's entry for {name!r} is damaged; write it again"
            )
        if entry.manifest is None:
            raise self.missing(name)
        if entry.manifest.has_expired:
            raise MissingFileError(
                f"the lease of the dataset {name!r} has expired; until gc removes it, "
                "`dryas store renew` brings it back"
            )
        for folder in entry.found.damaged:
            warn(f"skipped a damaged catalog in {folder}; run `dryas store repair`")
        return entry.manifest

    def missing(self, name: str) -> InputError:
        roots = ", ".join(map(str, self.roots))
        return MissingFileError(f"there is no dataset {name!r} in {roots}; see `dryas store ls`")

    def add(
        self,
        name: str,
        after: int,
        manifest: Manifest | None,
        attempt: Callable[[Folder, Callable[[], None]], None] = lambda folder, write: write(),
    ) -> None:
        """The entry that follows generation `after`. With no manifest, it is of a removal."""
        content = {"time": time.time(), "dataset": manifest and manifest.as_json()}
        entry, file = documents.encode("dataset", content), entry_file(after + 1)
        first, *others = self.folders("catalog", name)
        try:
            if self.generation(name) != after:
                raise FileExistsError
            attempt(first, partial(first.claim, file, entry))
        except OSError as error:
            if not _holds(first, file, entry):  # a request that was repeated finds its own work
                if isinstance(error, FileExistsError):
                    raise ConflictError(
                        f"another writer changed the dataset {name!r} first; use another name, or "
                        "try again"
                    ) from None
                raise _unusable(first, error) from None
        for folder in others:
            try:
                attempt(folder, partial(folder.write, file, [entry]))
            except OSError as error:
                warn(f"{folder} lacks the new entry ({reason(error)}); run `dryas store repair`")


def entry_file(generation: int) -> str:
    return f"{generation:08}.json"


def generations(files: list[str]) -> list[int]:
    return [int(file[:8]) for file in files if _ENTRY.fullmatch(file)]


def _unusable(folder: Folder, error: OSError) -> StoreError:
    remedy = "mend that, or leave the root out and run `dryas store repair`"
    if is_full(error):
        remedy = "free some space, as `dryas store rm` and `dryas store gc` do"
    return StoreError(
        f"cannot use the root {replace(folder, inner=())} ({reason(error)}); {remedy}"
    )


@contextmanager
def using(folder: Folder) -> Iterator[None]:
    """Turns the system's errors into one that names its root and the remedy."""
    try:
        yield
    except OSError as error:
        raise _unusable(folder, error) from None


def _founded(root: Folder) -> tuple[float, str]:
    """When it became a root; which is now, if it has no marker."""
    try:
        if (found := documents.read([root], MARKER, "store")).content is None:
            if found.damaged:
                root.remove(MARKER)
            with suppress(FileExistsError):
                root.claim(MARKER, documents.encode("store", {"founded": time.time_ns()}))
            found = documents.read([root], MARKER, "store")
        if found.content is None:
            raise OSError(f"{MARKER} does not read back")
    except OSError as error:
        if is_full(error):  # which must not stop the removal that makes room
            return math.inf, str(root)
        raise _unusable(root, error) from None
    return found.content["founded"], str(root)


def _holds(folder: Folder, file: str, content: bytes) -> bool:
    with suppress(OSError):
        return folder.read(file) == content
    return False
