"""`Store`: a catalog of datasets over folders and object stores."""

import datetime as dt
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from hashlib import file_digest
from numbers import Integral, Real
from time import time
from typing import Literal, TypeAlias

from dryas.errors import InputError, MissingFileError, StoreError, warn
from dryas.formats.files import MOST_PARTITIONS, Paths, find_files, is_url
from dryas.store import upkeep
from dryas.store.catalog import Catalog
from dryas.store.copies import Copies, checked, locate
from dryas.store.folders import Folder, Local, folder_at
from dryas.store.forms import describe
from dryas.store.manifest import Manifest, Part, checked_name
from dryas.store.upkeep import Fault
from dryas.store.upload import Upload

Duration: TypeAlias = float | dt.timedelta  # seconds

_USUAL_REPLICAS = 3
_LONGEST = dt.timedelta(days=36_525)


@dataclass(frozen=True)
class DatasetInfo:
    """What `Store.info` says of a dataset.

    Attributes:
        name: The dataset's name.
        kind: Whether it holds records in Parquet, pickled records, or whole files.
        schema: The type of its records, such as "Row(city: str, size: int)".
        records: The number of its records or whole files.
        partitions: The number of its partitions.
        nbytes: The size of one copy.
        replicas: How many copies it is meant to have.
        sealed: When it became whole.
        expires: When its lease ends, or None if it has none.
        is_partitioned: Whether it is partitioned by a key that a later query can use.
        files: The names of its whole files, or else the path of one copy of each partition that has
            records.
    """

    name: str
    kind: Literal["records", "pickles", "files"]
    schema: str
    records: int
    partitions: int
    nbytes: int
    replicas: int
    sealed: dt.datetime
    expires: dt.datetime | None
    is_partitioned: bool
    files: list[str]


class Store:
    """Named, immutable datasets, each with `replicas` copies on different roots.

    Roots are folders or fsspec URLs: by default those in `DRYAS_STORE`, between commas, or else
    `~/.local/share/dryas`. There are three replicas by default, or as many as there are roots.

    >>> store = dryas.Store(["disk1", "disk2"])
    >>> dryas.range(3).write_dataset(store, "numbers")
    >>> store.names(), dryas.read_dataset(store, "numbers").collect()
    (['numbers'], [0, 1, 2])
    """

    def __init__(self, roots: Paths | None = None, *, replicas: int | None = None) -> None:
        given = _usual_roots() if roots is None else roots
        paths = [given] if isinstance(given, str | os.PathLike) else given
        self._roots: list[Folder] = list(dict.fromkeys(map(folder_at, paths)))
        if not self._roots:
            raise InputError("a store needs a root; give a folder or a URL")
        if replicas is not None and not (
            isinstance(replicas, Integral) and 1 <= replicas <= len(self._roots)
        ):
            raise InputError(
                f"replicas must be from 1 to the number of different roots, {len(self._roots)}, "
                f"not {replicas!r}"
            )
        self._replicas = replicas and int(replicas)

    def __repr__(self) -> str:
        return f"Store({list(map(str, self._roots))}, replicas={self._replicas})"

    def names(self) -> list[str]:
        """Return the names of the datasets that are whole and have not expired."""
        catalog = Catalog.for_reading(self._roots)
        return [name for name in catalog.names() if catalog.entry(name).is_live]

    def __contains__(self, name: str) -> bool:
        return Catalog.for_reading(self._roots).entry(checked_name(name)).is_live

    def info(self, name: str) -> DatasetInfo:
        """Describe a dataset, without reading it."""
        manifest, located = self._open(name)
        encodings = {part.encoding for part in manifest.parts}
        are_files = "file" in encodings
        return DatasetInfo(
            name,
            "files" if are_files else "pickles" if "pickle" in encodings else "records",
            describe(manifest.form),
            sum(part.records for part in manifest.parts),
            len(manifest.parts),
            sum(part.nbytes for part in manifest.parts),
            manifest.replicas,
            dt.datetime.fromtimestamp(manifest.sealed, dt.UTC),
            dt.datetime.fromtimestamp(manifest.expires, dt.UTC) if manifest.expires else None,
            manifest.partitioning is not None,
            [part.name for part in manifest.parts]
            if are_files
            else [str(each.holders[0] / each.file) for each in located if each.holders],
        )

    def add_files(
        self, name: str, paths: Paths, *, replace: bool = False, lease: Duration | None = None
    ) -> None:
        """Keep files byte for byte, as a dataset. `read_dataset` gives `Row(name, data)` for each.

        `replace` and `lease` are as for `Query.write_dataset`.
        """
        files, seconds = find_files(paths, as_data=False), seconds_of(lease, "lease")
        if url := next(filter(is_url, files), None):
            raise InputError(f"{url} is a URL; download it first")
        if len(files) > MOST_PARTITIONS:
            raise InputError(f"a dataset holds at most {MOST_PARTITIONS:,} files; make several")
        common = os.path.commonpath([os.path.dirname(file) for file in files])
        with self._uploading(name, replace) as upload:
            parts = [_put_file(upload, *each, common) for each in enumerate(files)]
            upload.seal(parts, seconds, form={"row": [["name", "str"], ["data", "bytes"]]})

    def read_file(self, name: str, file: str) -> Iterator[bytes]:
        """Yield the bytes of one file that `add_files` kept, in pieces, however large it is."""
        return next(self._read_files(name, [file]))

    def remove(self, name: str) -> None:
        """Take a dataset out of the catalog, and delete its files."""
        catalog = Catalog.for_writing(self._existing())
        entry = catalog.entry(name := checked_name(name))
        if entry.manifest is None and not entry.is_lost:
            raise catalog.missing(name)
        upkeep.remove(catalog, name, entry)

    def renew(self, name: str, lease: Duration | None) -> None:
        """Let a dataset expire once `lease` has passed from now; with None, it never expires."""
        catalog, seconds = Catalog.for_writing(self._existing()), seconds_of(lease, "lease")
        entry = catalog.entry(name := checked_name(name))
        manifest = entry.manifest or catalog.manifest(name)
        expires = None if seconds is None else time() + seconds
        catalog.add(name, entry.generation, replace(manifest, expires=expires))

    def verify(self, *names: str) -> list[Fault]:
        """Read every copy of these datasets, or of all, and list what is wrong."""
        catalog = Catalog.for_reading(self._existing())
        chosen = _chosen(catalog, names)
        return [fault for name in chosen for fault in upkeep.verify(catalog, name, self._replicas)]

    def repair(self, *names: str) -> list[Fault]:
        """Restore missing and damaged copies, fill any new root, and list what is still wrong."""
        catalog, load = Catalog.for_writing(self._existing()), Counter[str]()
        chosen = _chosen(catalog, names)
        return [f for name in chosen for f in upkeep.repair(catalog, name, self._replicas, load)]

    def gc(self, *, grace: Duration = 3600) -> list[str]:
        """Remove expired datasets and the files of replaced or abandoned writes, and list them.

        Such files stay until `grace` has passed, in seconds or as a timedelta.
        """
        catalog, seconds = Catalog.for_writing(self._existing()), seconds_of(grace, "grace") or 0
        names = sorted({*catalog.names(), *catalog.names("data")})
        return [line for name in names for line in upkeep.collect_garbage(catalog, name, seconds)]

    def _existing(self) -> list[Folder]:
        """The roots, unless they look mistyped."""
        if not Catalog(self._roots, needs_all=False).listing():
            roots = ", ".join(map(str, self._roots))
            raise MissingFileError(f"there is no store in {roots}; check the roots")
        return self._roots

    @contextmanager
    def _uploading(self, name: str, replace: bool) -> Iterator[Upload]:
        replicas = self._replicas or min(_USUAL_REPLICAS, len(self._roots))
        name, catalog = checked_name(name), Catalog.for_writing(self._roots)
        upkeep.clear_killed_writes(catalog, name)
        if (former := catalog.entry(name)).is_live and not replace:
            raise InputError(
                f"the dataset {name!r} exists; choose another name, or ask to replace it "
                "(replace=True, or --replace)"
            )
        upload = Upload(catalog, name, replicas, former)
        try:
            with upload.attended():
                yield upload
        finally:
            with suppress(StoreError):  # gc will
                upload.clear_up()

    def _read_files(self, name: str, files: Iterable[str]) -> Iterator[Iterator[bytes]]:
        """All are of one version of the dataset, even if it is replaced meanwhile."""
        kept = {c.part.name: c for c in self._open(name)[1] if c.part.encoding == "file"}
        for file in files:
            if file not in kept:
                raise InputError(
                    f"the dataset {name!r} has no file {file!r}; see `dryas store info`"
                )
            yield kept[file].stream()

    def _open(self, name: str) -> tuple[Manifest, list[Copies]]:
        catalog = Catalog.for_reading(self._roots)
        manifest = catalog.manifest(name := checked_name(name))
        located, wanted = locate(catalog, name, manifest), min(manifest.replicas, len(self._roots))
        if any(len(each.holders) < wanted for each in located if each.part.encoding != "empty"):
            warn(f"some copies of the dataset {name!r} are missing; run `dryas store repair`")
        return manifest, located


def seconds_of(duration: Duration | None, what: str) -> float | None:
    seconds = duration.total_seconds() if isinstance(duration, dt.timedelta) else duration
    if seconds is not None and not (
        isinstance(seconds, Real) and 0 <= seconds <= _LONGEST.total_seconds()
    ):
        raise InputError(f"a {what} is seconds or a timedelta, up to 100 years, not {duration!r}")
    return None if seconds is None else float(seconds)


def _usual_roots() -> list[str]:
    named = [root.strip() for root in os.environ.get("DRYAS_STORE", "").split(",") if root.strip()]
    return named or [os.path.join(os.environ.get("XDG_DATA_HOME") or "~/.local/share", "dryas")]


def _chosen(catalog: Catalog, names: tuple[str, ...]) -> list[str]:
    known, chosen = catalog.names(), list(map(checked_name, names))
    if unknown := [name for name in chosen if name not in known]:
        raise catalog.missing(unknown[0])
    return chosen or known


def _put_file(upload: Upload, index: int, path: str, common: str) -> Part:
    with open(path, "rb") as file:
        checksum = file_digest(file, "sha256").hexdigest()
        part = Part("file", 1, file.tell(), checksum, os.path.relpath(path, common))
    folder, name = os.path.split(path)
    upload.put(index, part, lambda: checked(Local(folder), name, checksum))
    return part
