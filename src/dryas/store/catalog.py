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
from dataclasses import dataclass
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

    def gather(self, inner: Callable[[Folder], Folder]) -> dict[Folder, list[str]]:
        """The listing of one folder in each root that answers."""
        listings, faults = {}, []
        for root in self.roots:
            try:
                listings[root] = inner(root).listing()
            except OSError as error:
                faults.append(unusable(root, error))
        if faults and (self.needs_all or not listings):
            raise faults[0]
        for fault in faults:
            warn(str(fault))
        return listings

    def names(self, folder: str = "catalog") -> list[str]:
        """Of removed datasets too."""
        listings = self.gather(lambda root: root / folder).values()
        return sorted({name for names in listings for name in names if is_name(name)})

    def generation(self, name: str) -> int:
        listings = self.gather(lambda root: root / "catalog" / name).values()
        return max([0, *(int(f[:8]) for files in listings for f in files if _ENTRY.fullmatch(f))])

    def entry(self, name: str) -> Entry:
        if not (generation := self.generation(name)):
            return Entry(0)
        found = documents.read(self._folders(name), entry_file(generation), "dataset")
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

    def seal(self, name: str, after: int, manifest: Manifest) -> None:
        """Add the entry that follows generation `after`."""
        self._add(name, after, manifest, lambda folder, write: write())

    def strike(self, name: str, after: int, delete_files: Callable[[], None]) -> None:
        """Add the entry of a removal, which comes before `delete_files` where there is room.

        A full root gives up the dataset's files first, and then its own entries for the name. If
        it is full even so, it is left with no entry, and the removal stands all the same.
        """

        def make_room_and_write(folder: Folder, write: Callable[[], None]) -> None:
            for make_room in delete_files, partial(_drop_entries, folder, after):
                if _has_room_to(write):
                    return
                make_room()
            if not _has_room_to(write):
                warn(f"{folder} has no room to note the removal; free some, and run repair")

        self._add(name, after, None, make_room_and_write)
        delete_files()

    def forget(self, name: str, last: int) -> None:
        """Remove the entries up to this generation."""
        for root, folder in zip(self.roots, self._folders(name), strict=True):
            with using(root):
                _drop_entries(folder, last)

    def _add(
        self,
        name: str,
        after: int,
        manifest: Manifest | None,
        attempt: Callable[[Folder, Callable[[], None]], None],
    ) -> None:
        content = {"time": time.time(), "dataset": manifest and manifest.as_json()}
        entry, file = documents.encode("dataset", content), entry_file(after + 1)
        first, *others = self._folders(name)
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
                raise unusable(self.roots[0], error) from None
        for folder in others:
            try:
                attempt(folder, partial(folder.write, file, [entry]))
            except OSError as error:
                warn(f"{folder} lacks the new entry ({reason(error)}); run `dryas store repair`")

    def _folders(self, name: str) -> list[Folder]:
        return [root / "catalog" / name for root in self.roots]


def entry_file(generation: int) -> str:
    return f"{generation:08}.json"


def unusable(root: Folder, error: OSError) -> StoreError:
    remedy = "mend that, or leave the root out and run `dryas store repair`"
    if is_full(error):
        remedy = "free some space, as `dryas store rm` and `dryas store gc` do"
    return StoreError(f"cannot use the root {root} ({reason(error)}); {remedy}")


@contextmanager
def using(root: Folder) -> Iterator[None]:
    """Turns the system's errors into one that names the root and the remedy."""
    try:
        yield
    except OSError as error:
        raise unusable(root, error) from None


def _has_room_to(write: Callable[[], None]) -> bool:
    try:
        write()
    except OSError as error:
        if not is_full(error):
            raise
        return False
    return True


def _drop_entries(folder: Folder, last: int) -> None:
    """The oldest first, so that a kill cannot bring one of them back into force."""
    for file in filter(_ENTRY.fullmatch, folder.listing()):
        if file <= entry_file(last):
            folder.remove(file)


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
        raise unusable(root, error) from None
    return found.content["founded"], str(root)


def _holds(folder: Folder, file: str, content: bytes) -> bool:
    with suppress(OSError):
        return folder.read(file) == content
    return False
