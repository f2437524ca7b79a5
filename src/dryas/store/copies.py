"""The copies of one part, and how to find a good one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256

from dryas.errors import StoreError, warn
from dryas.store.catalog import Catalog
from dryas.store.folders import Folder, reason
from dryas.store.manifest import Manifest, Part


@dataclass(frozen=True)
class Copies:
    dataset: str
    index: int
    part: Part
    holders: Sequence[Folder]  # where a listing showed it
    others: Sequence[Folder]  # where a repair may have moved it since

    @property
    def file(self) -> str:
        return self.part.file(self.index)

    def read(self) -> bytes:
        for folder in (*self.holders, *self.others):
            with suppress(OSError):
                if sha256(content := folder.read(self.file)).hexdigest() == self.part.sha256:
                    return content
            self._skip(folder)
        raise self._lost()

    def stream(self) -> Iterator[bytes]:
        """For a part of any size. It is read twice, so that no bad byte is passed on."""
        for folder in (*self.holders, *self.others):
            if self.is_good(folder):
                return self._streamed(folder)
            self._skip(folder)
        raise self._lost()

    def is_good(self, folder: Folder) -> bool:
        try:
            return sum(map(len, self.checked(folder))) == self.part.nbytes
        except OSError:
            return False

    def checked(self, folder: Folder) -> Iterator[bytes]:
        return checked(folder, self.file, self.part.sha256)

    def _streamed(self, folder: Folder) -> Iterator[bytes]:
        try:
            yield from self.checked(folder)
        except OSError as error:
            raise StoreError(
                f"a file of the dataset {self.dataset!r} was removed or changed while it was read "
                f"({reason(error)}); read it again"
            ) from None

    def _skip(self, folder: Folder) -> None:
        if folder in self.holders:
            warn(f"skipped a missing or damaged copy in {folder}; run `dryas store repair`")

    def _lost(self) -> StoreError:
        return StoreError(
            f"partition {self.index} of the dataset {self.dataset!r} has no good copy; check that "
            "every worker reaches every root, or else write the dataset again"
        )


def checked(folder: Folder, file: str, checksum: str) -> Iterator[bytes]:
    found = sha256()
    for chunk in folder.chunks(file):
        found.update(chunk)
        yield chunk
    if found.hexdigest() != checksum:
        raise OSError(f"{folder / file} changed while it was read")


def locate(catalog: Catalog, name: str, manifest: Manifest) -> list[Copies]:
    """Of each part. They take turns at which root comes first, so that all disks share a read."""
    holders = defaultdict(list)
    folders = catalog.folders("data", name, manifest.upload)
    for folder, files in catalog.gather("data", name, manifest.upload).items():
        for file in files:
            holders[file].append(folder)
    located = []
    for index, part in enumerate(manifest.parts):
        own = holders[part.file(index)]
        turn, others = index % max(1, len(own)), [f for f in folders if f not in own]
        located.append(Copies(name, index, part, own[turn:] + own[:turn], others))
    return located
